//! The parts of ONNX's protobuf schema that the harness reads, as structures that prost can decode. Each `tag` is the
//! field's number in ONNX's `onnx.proto`. All other fields are skipped, and weights are borrowed from the file's bytes
//! instead of being copied.

use prost::Message;
use prost::bytes::Bytes;

/// The whole file, which is ONNX's `ModelProto`.
#[derive(Clone, PartialEq, Message)]
pub struct Model {
    /// The version of the file format.
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    /// The name of the tool that wrote the file, such as `pytorch`.
    #[prost(string, tag = "2")]
    pub producer: String,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Opset>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<Function>,
}

/// An operator that the file itself defines as a list of nodes.
#[derive(Clone, PartialEq, Message)]
pub struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "7")]
    pub nodes: Vec<Node>,
    #[prost(string, tag = "10")]
    pub domain: String,
}

/// A version of a set of operators that the model uses.
#[derive(Clone, PartialEq, Message)]
pub struct Opset {
    #[prost(int64, tag = "2")]
    pub version: i64,
}

/// The model's own graph, a branch of an `If`, or the body of a loop.
#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    /// The tensors whose values the file stores, which are mostly weights.
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<ValueInfo>,
    /// The annotations of the tensors that are neither inputs nor outputs, which is ONNX's `value_info`.
    #[prost(message, repeated, tag = "13")]
    pub intermediates: Vec<Annotated>,
    #[prost(message, repeated, tag = "16")]
    pub metadata: Vec<Entry>,
}

/// The name and the metadata of a tensor, which is ONNX's `ValueInfoProto` without its type.
#[derive(Clone, PartialEq, Message)]
pub struct Annotated {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "4")]
    pub metadata: Vec<Entry>,
}

/// One use of an operator in a graph.
#[derive(Clone, PartialEq, Message)]
pub struct Node {
    /// The names of the tensors that the node reads. An optional input that is left out has an empty name.
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    /// The library that defines the operator. It is empty for ONNX's standard operators.
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(message, repeated, tag = "9")]
    pub metadata: Vec<Entry>,
}

/// A constant argument of a node. Only the field of its own type is set.
#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, optional, tag = "2")]
    pub float: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    pub int: Option<i64>,
    #[prost(bytes = "bytes", tag = "4")]
    pub text: Bytes,
    #[prost(message, optional, tag = "5")]
    pub tensor: Option<Tensor>,
    #[prost(message, optional, tag = "6")]
    pub graph: Option<Graph>,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(bytes = "bytes", repeated, tag = "9")]
    pub texts: Vec<Bytes>,
}

/// A tensor whose values the model stores.
#[derive(Clone, PartialEq, Message)]
pub struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub shape: Vec<i64>,
    /// ONNX's code for the type of the elements.
    #[prost(int32, tag = "2")]
    pub element: i32,
    #[prost(string, tag = "8")]
    pub name: String,
    /// The values, if they are stored as bytes within the model's own file.
    #[prost(bytes = "bytes", tag = "9")]
    pub raw: Bytes,
    /// The `location`, `offset` and `length` of values that are stored in another file.
    #[prost(message, repeated, tag = "13")]
    pub external: Vec<Entry>,
    /// This is 1 if the values are in the file that `external` names.
    #[prost(int32, tag = "14")]
    pub location: i32,
}

/// A key with its value, as in metadata.
#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

/// The declaration of an input or an output of a graph.
#[derive(Clone, PartialEq, Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub r#type: Option<Type>,
}

/// The declared type of an input or an output.
#[derive(Clone, PartialEq, Message)]
pub struct Type {
    /// This is `None` for a sequence, a map or an optional.
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorType>,
}

/// The declared element type and shape of a tensor.
#[derive(Clone, PartialEq, Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub element: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

/// A declared shape.
#[derive(Clone, PartialEq, Message)]
pub struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub dimensions: Vec<Dimension>,
}

/// One dimension of a declared shape. It has a fixed size, a symbolic name such as `batch`, or neither.
#[derive(Clone, PartialEq, Message)]
pub struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub size: Option<i64>,
    #[prost(string, tag = "2")]
    pub symbol: String,
}

/// Returns the value of the first entry that has this key.
pub fn look_up<'a>(entries: &'a [Entry], key: &str) -> Option<&'a str> {
    entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
}

impl Node {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    /// Returns the value of the integer attribute `name`.
    pub fn int(&self, name: &str) -> Option<i64> {
        self.attribute(name)?.int
    }

    /// Returns the node's operator if that is ONNX's or ONNX Runtime's own, and otherwise an empty text. Another
    /// library's `Conv` may do anything.
    pub fn known_op(&self) -> &str {
        let is_known =
            matches!(&*self.domain, "" | "ai.onnx" | "ai.onnx.ml") || self.domain.starts_with("com.microsoft");
        if is_known { &self.op_type } else { "" }
    }
}
