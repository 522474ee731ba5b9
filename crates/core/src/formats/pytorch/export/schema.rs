//! The Rust types for the JSON in a `torch.export` archive: the graph, its signature, and the index of its stored
//! tensors. PyTorch defines the format in `torch/_export/serde/schema.py`, and the fields here have its names. Only the
//! parts that are needed to run the graph are read.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

/// The version of the schema that can be read. Minor versions only add to it.
const MAJOR_VERSION: u32 = 8;

/// An exported program, which is the whole of the archive's `models/NAME.json`.
#[derive(Deserialize)]
pub struct Program {
    pub graph_module: GraphModule,
    /// The values that each symbol in a dynamic size may take.
    pub range_constraints: HashMap<String, Range>,
    schema_version: Version,
}

#[derive(Deserialize)]
struct Version {
    major: u32,
    minor: u32,
}

/// The inclusive limits of a symbol. A limit that is `None` is infinite.
#[derive(Clone, Copy, Deserialize)]
pub struct Range {
    pub min_val: Option<i64>,
    pub max_val: Option<i64>,
}

/// The graph, with what ties it to the Python model.
#[derive(Deserialize)]
pub struct GraphModule {
    pub graph: Graph,
    pub signature: Signature,
    /// Every module of the model, beginning with the model itself.
    pub module_call_graph: Vec<Module>,
}

/// One `nn.Module` of the model.
#[derive(Deserialize)]
pub struct Module {
    /// The fully qualified name, such as `encoder.layer.0`. It is empty for the model itself.
    pub fqn: String,
    pub signature: Option<ModuleSignature>,
}

/// How a module is called. The two specs are JSON that `call_spec` parses.
#[derive(Deserialize)]
pub struct ModuleSignature {
    pub in_spec: String,
    #[serde(default)]
    pub out_spec: String,
    pub forward_arg_names: Option<Vec<String>>,
}

/// The role of each of the graph's inputs and outputs, in the graph's order.
#[derive(Deserialize)]
pub struct Signature {
    pub input_specs: Vec<InputSpec>,
    pub output_specs: Vec<OutputSpec>,
}

/// What an input of the graph is. Weights are inputs too, beside the arguments of `forward`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputSpec {
    UserInput {},
    /// An argument of `forward` whose value the export built into the graph.
    ConstantInput {},
    Parameter {
        parameter_name: String,
    },
    /// A stored tensor that is not a parameter.
    #[serde(alias = "tensor_constant")]
    Buffer {
        #[serde(alias = "tensor_constant_name")]
        buffer_name: String,
    },
    CustomObj {
        custom_obj_name: String,
    },
    /// A placeholder that keeps operators with side effects in order.
    Token {},
}

/// What an output of the graph is.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputSpec {
    UserOutput {},
    /// The new value of a buffer or a parameter that the model changes.
    #[serde(alias = "buffer_mutation", alias = "parameter_mutation")]
    StoredMutation {
        #[serde(alias = "buffer_name", alias = "parameter_name")]
        name: String,
    },
    /// The new value of an argument that the model changes in place.
    UserInputMutation {
        user_input_name: String,
    },
    Token {},
}

/// A list of operator calls in the order in which they run. Values are referred to by name.
#[derive(Deserialize)]
pub struct Graph {
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub nodes: Vec<Node>,
    /// The type and shape of each tensor, by its name.
    pub tensor_values: HashMap<String, TensorMeta>,
    /// The expression for each symbolic integer, by its name.
    pub sym_int_values: HashMap<String, Size>,
}

/// One call in a graph.
#[derive(Deserialize)]
pub struct Node {
    /// Older archives do not name their nodes.
    pub name: Option<String>,
    /// The function that is called, such as `torch.ops.aten.add.Tensor` or `_operator.mul`.
    pub target: String,
    pub inputs: Vec<NamedArgument>,
    pub outputs: Vec<Argument>,
    pub metadata: Metadata,
}

/// Where in the Python model a node came from.
#[derive(Deserialize)]
pub struct Metadata {
    /// The modules that were being called, outermost first and separated by semicolons.
    pub nn_module_stack: Option<String>,
    pub stack_trace: Option<String>,
}

/// An argument of a node, with its name in the operator's schema.
#[derive(Deserialize)]
pub struct NamedArgument {
    pub name: String,
    pub arg: Argument,
}

/// A reference to a tensor by its name.
#[derive(Deserialize)]
pub struct Named {
    pub name: String,
}

/// The body of a branch, a loop or another higher-order operator.
#[derive(Deserialize)]
pub struct Subgraph {
    pub graph: Graph,
}

/// An input or an output of a node: either a constant, or a reference to values of the graph.
#[derive(Deserialize)]
pub enum Argument {
    #[serde(rename = "as_none")]
    None(IgnoredAny),
    #[serde(rename = "as_tensor")]
    Tensor(Named),
    #[serde(rename = "as_tensors")]
    Tensors(Vec<Named>),
    #[serde(rename = "as_name")]
    Name(String),
    /// A number that may be symbolic, or a tensor that may be `None`.
    #[serde(rename = "as_sym_int", alias = "as_sym_float", alias = "as_sym_bool", alias = "as_optional_tensor")]
    Either(Box<Argument>),
    #[serde(rename = "as_sym_ints", alias = "as_sym_floats", alias = "as_sym_bools", alias = "as_optional_tensors")]
    List(Vec<Argument>),
    #[serde(rename = "as_int")]
    Int(i64),
    #[serde(rename = "as_ints")]
    Ints(Vec<i64>),
    #[serde(rename = "as_int_lists")]
    IntLists(Vec<Vec<i64>>),
    #[serde(rename = "as_float")]
    Float(Float),
    #[serde(rename = "as_floats")]
    Floats(Vec<Float>),
    #[serde(rename = "as_complex")]
    Complex { real: Float, imag: Float },
    #[serde(rename = "as_bool")]
    Bool(bool),
    #[serde(rename = "as_bools")]
    Bools(Vec<bool>),
    #[serde(rename = "as_string")]
    Text(String),
    #[serde(rename = "as_strings")]
    Texts(Vec<String>),
    #[serde(rename = "as_scalar_type")]
    ScalarType(ScalarType),
    #[serde(rename = "as_memory_format")]
    MemoryFormat(i64),
    #[serde(rename = "as_layout")]
    Layout(i64),
    #[serde(rename = "as_device")]
    Device(Device),
    #[serde(rename = "as_graph")]
    Graph(Box<Subgraph>),
    #[serde(rename = "as_operator")]
    Operator(String),
    /// A type that cannot be run. It still parses, so that the error can name the node that uses it.
    #[serde(
        rename = "as_custom_obj",
        alias = "as_nested_tensors",
        alias = "as_string_to_argument",
        alias = "as_float_lists"
    )]
    Unsupported(IgnoredAny),
}

/// A float that may be infinite or NaN. JSON has neither, so the archive writes those as strings.
#[derive(Clone, Copy)]
pub struct Float(pub f64);

/// The archive's number for a dtype, which differs from libtorch's.
#[derive(Clone, Copy, PartialEq, Deserialize)]
pub struct ScalarType(pub i64);

/// A device, of which only the type is read, such as `cpu` or `cuda`.
#[derive(Clone, Deserialize)]
pub struct Device {
    #[serde(rename = "type")]
    pub kind: String,
}

/// A size or a stride. A symbolic one is a SymPy expression, which `sizes` parses.
#[derive(Clone, Deserialize)]
pub enum Size {
    #[serde(rename = "as_int")]
    Fixed(i64),
    #[serde(rename = "as_expr")]
    Symbolic { expr_str: String, hint: Option<Hint> },
}

/// The value that a symbolic size had in the example that was exported.
#[derive(Clone, Deserialize)]
pub struct Hint {
    pub as_int: Option<i64>,
}

/// A tensor's type, shape and place in memory.
#[derive(Clone, Deserialize)]
pub struct TensorMeta {
    pub dtype: ScalarType,
    pub sizes: Vec<Size>,
    pub strides: Vec<Size>,
    pub storage_offset: Size,
    pub device: Device,
}

/// The index of a folder of stored tensors, by their names in the model.
#[derive(Deserialize)]
pub struct Payloads {
    pub config: IndexMap<String, Payload>,
}

/// Where and how one tensor is stored.
#[derive(Deserialize)]
pub struct Payload {
    /// The file that holds its storage. Tied tensors name the same file.
    pub path_name: String,
    pub is_param: bool,
    /// Whether the file is a pickled Python object, and not raw bytes.
    pub use_pickle: bool,
    pub tensor_meta: Option<TensorMeta>,
}

impl Program {
    /// Parses a program, and fails if it uses another major version of the schema.
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            schema_version: Version,
        }
        let program = serde_json::from_slice::<Self>(json);
        // Another version is the likeliest reason for a graph that does not parse.
        match &program {
            Ok(program) => program.schema_version.check()?,
            Err(_) => serde_json::from_slice::<Header>(json).map_or(Ok(()), |header| header.schema_version.check())?,
        }
        program.context("its graph is damaged, or uses something that is not supported")
    }
}

impl Version {
    fn check(&self) -> Result<()> {
        let Self { major, minor } = self;
        ensure!(
            *major == MAJOR_VERSION,
            "it uses export schema {major}.{minor}, and this version of latency-budget reads schema {MAJOR_VERSION}"
        );
        Ok(())
    }
}

impl GraphModule {
    /// Returns how the model as a whole is called.
    pub fn root_signature(&self) -> Option<&ModuleSignature> {
        self.module_call_graph.first()?.signature.as_ref()
    }
}

impl Graph {
    /// Returns the type of device that the graph was exported on.
    pub fn exported_on(&self) -> &str {
        self.tensor_values.values().map(|meta| meta.device.kind.as_str()).find(|kind| *kind != "cpu").unwrap_or("cpu")
    }

    /// Returns the inputs that a model on an accelerator keeps on the CPU, such as the lengths of sequences.
    pub fn kept_on_cpu(&self) -> HashSet<&str> {
        let is_mixed = self.exported_on() != "cpu";
        let is_on_cpu = |name: &&str| self.tensor_values.get(*name).is_some_and(|meta| meta.device.kind == "cpu");
        self.inputs.iter().filter_map(Argument::name).filter(|name| is_mixed && is_on_cpu(name)).collect()
    }

    /// Returns the nodes of this graph and of its subgraphs.
    pub fn all_nodes(&self) -> Vec<&Node> {
        let mut nodes: Vec<&Node> = self.nodes.iter().collect();
        for input in self.nodes.iter().flat_map(|node| &node.inputs) {
            if let Argument::Graph(subgraph) = &input.arg {
                nodes.extend(subgraph.graph.all_nodes());
            }
        }
        nodes
    }
}

impl Node {
    /// Returns the argument that has this name in the operator's schema.
    pub fn argument(&self, name: &str) -> Option<&Argument> {
        self.inputs.iter().find(|input| input.name == name).map(|input| &input.arg)
    }

    /// Returns the names of the values that the node reads.
    pub fn reads(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().flat_map(|input| input.arg.names())
    }

    /// Whether the operator takes a tensor for its shape or type alone, as `zeros_like` does.
    pub fn reads_only_shapes(&self) -> bool {
        ["aten.sym_", "aten.new_", "_like.", "_as."].iter().any(|part| self.target.contains(part))
    }

    /// Whether the node is one of the quantise or dequantise steps in the reference form of a quantised model.
    pub fn quantizes(&self) -> bool {
        let Some(operator) = self.target.strip_prefix("torch.ops.") else { return false };
        operator.starts_with("quantized_decomposed.")
            || (operator.starts_with("torchao.")
                && ["quantize_affine", "choose_"].iter().any(|part| operator.contains(part)))
    }
}

impl InputSpec {
    /// Returns the name of the parameter, if the input is one.
    pub fn parameter(&self) -> Option<&str> {
        if let Self::Parameter { parameter_name } = self { Some(parameter_name) } else { None }
    }

    /// Returns the name of the parameter, buffer or constant, if the input is stored in the archive.
    pub fn stored(&self) -> Option<&str> {
        match self {
            Self::Parameter { parameter_name: name } | Self::Buffer { buffer_name: name } => Some(name),
            _ => None,
        }
    }
}

impl Size {
    /// Returns the value that the size had in the example that was exported.
    pub fn in_example(&self) -> Option<i64> {
        match self {
            Self::Fixed(size) => Some(*size),
            Self::Symbolic { hint, .. } => hint.as_ref()?.as_int,
        }
    }
}

impl Argument {
    /// Returns the names of all the values that the argument refers to.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Tensors(items) => items.iter().map(|item| item.name.as_str()).collect(),
            Self::List(items) => items.iter().flat_map(Self::names).collect(),
            single => single.name().into_iter().collect(),
        }
    }

    /// Returns the name of the value, if the argument refers to a single one.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Tensor(Named { name }) | Self::Name(name) => Some(name),
            Self::Either(inner) => inner.name(),
            _ => None,
        }
    }
}

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        number.map(Self).ok_or_else(|| serde::de::Error::custom(format!("{value} is not a number")))
    }
}
