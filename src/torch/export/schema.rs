//! The parts of an archive's JSON that running it needs. PyTorch defines it in
//! `torch/_export/serde/schema.py`.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use crate::torch::element::Element;

const MAJOR_VERSION: u32 = 8;

#[derive(Deserialize)]
pub struct Program {
    pub graph_module: GraphModule,
    pub range_constraints: HashMap<String, Range>,
    schema_version: Version,
}

#[derive(Deserialize)]
struct Version {
    major: u32,
    minor: u32,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Range {
    pub min_val: Option<i64>,
    pub max_val: Option<i64>,
}

#[derive(Deserialize)]
pub struct GraphModule {
    pub graph: Graph,
    pub signature: Signature,
    pub module_call_graph: Vec<Module>,
}

#[derive(Deserialize)]
pub struct Module {
    pub fqn: String,
    pub signature: Option<ModuleSignature>,
}

#[derive(Deserialize)]
pub struct ModuleSignature {
    pub in_spec: String,
    #[serde(default)]
    pub out_spec: String,
    pub forward_arg_names: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Signature {
    pub input_specs: Vec<InputSpec>,
    pub output_specs: Vec<OutputSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputSpec {
    UserInput {},
    ConstantInput {},
    Parameter {
        parameter_name: String,
    },
    #[serde(alias = "tensor_constant")]
    Buffer {
        #[serde(alias = "tensor_constant_name")]
        buffer_name: String,
    },
    CustomObj {
        custom_obj_name: String,
    },
    Token {},
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputSpec {
    UserOutput {},
    #[serde(alias = "buffer_mutation", alias = "parameter_mutation")]
    StoredMutation {
        #[serde(alias = "buffer_name", alias = "parameter_name")]
        name: String,
    },
    UserInputMutation {
        user_input_name: String,
    },
    Token {},
}

#[derive(Deserialize)]
pub struct Graph {
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub nodes: Vec<Node>,
    pub tensor_values: HashMap<String, TensorMeta>,
    pub sym_int_values: HashMap<String, Size>,
}

#[derive(Deserialize)]
pub struct Node {
    /// Older archives have none.
    pub name: Option<String>,
    pub target: String,
    pub inputs: Vec<NamedArgument>,
    pub outputs: Vec<Argument>,
    pub metadata: Metadata,
}

#[derive(Deserialize)]
pub struct Metadata {
    pub nn_module_stack: Option<String>,
    pub stack_trace: Option<String>,
}

#[derive(Deserialize)]
pub struct NamedArgument {
    pub name: String,
    pub arg: Argument,
}

#[derive(Deserialize)]
pub struct Named {
    pub name: String,
}

#[derive(Deserialize)]
pub struct Subgraph {
    pub graph: Graph,
}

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
    /// A number that may be a name, or a tensor that may be none.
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
    /// Read this far so that the node which uses it can be refused by name.
    #[serde(
        rename = "as_custom_obj",
        alias = "as_nested_tensors",
        alias = "as_string_to_argument",
        alias = "as_float_lists"
    )]
    Unsupported(IgnoredAny),
}

/// JSON has no infinities, so the archive spells them as strings.
#[derive(Clone, Copy)]
pub struct Float(pub f64);

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub struct ScalarType(i64);

#[derive(Clone, Deserialize)]
pub struct Device {
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Clone, Deserialize)]
pub enum Size {
    #[serde(rename = "as_int")]
    Fixed(i64),
    #[serde(rename = "as_expr")]
    Symbolic { expr_str: String, hint: Option<Hint> },
}

/// A size's value in the example that was exported.
#[derive(Clone, Deserialize)]
pub struct Hint {
    pub as_int: Option<i64>,
}

#[derive(Clone, Deserialize)]
pub struct TensorMeta {
    pub dtype: ScalarType,
    pub sizes: Vec<Size>,
    pub strides: Vec<Size>,
    pub storage_offset: Size,
    pub device: Device,
}

#[derive(Deserialize)]
pub struct Payloads {
    pub config: IndexMap<String, Payload>,
}

#[derive(Deserialize)]
pub struct Payload {
    pub path_name: String,
    pub is_param: bool,
    pub use_pickle: bool,
    pub tensor_meta: Option<TensorMeta>,
}

impl Program {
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

impl Graph {
    /// The type of device that it was exported for.
    pub fn exported_on(&self) -> &str {
        self.tensor_values.values().map(|meta| meta.device.kind.as_str()).find(|kind| *kind != "cpu").unwrap_or("cpu")
    }

    /// The inputs that a model on an accelerator has on the CPU, such as lengths.
    pub fn kept_on_cpu(&self) -> HashSet<&str> {
        let is_mixed = self.exported_on() != "cpu";
        let is_on_cpu = |name: &&str| self.tensor_values.get(*name).is_some_and(|meta| meta.device.kind == "cpu");
        self.inputs.iter().filter_map(Argument::name).filter(|name| is_mixed && is_on_cpu(name)).collect()
    }

    /// Those of its subgraphs too.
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
    pub fn argument(&self, name: &str) -> Option<&Argument> {
        self.inputs.iter().find(|input| input.name == name).map(|input| &input.arg)
    }

    /// The names of the values that it reads.
    pub fn reads(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().flat_map(|input| input.arg.names())
    }

    pub fn reads_only_shapes(&self) -> bool {
        ["aten.sym_", "aten.new_", "_like.", "_as."].iter().any(|part| self.target.contains(part))
    }

    /// Whether it is one of the steps of a quantised model's reference form.
    pub fn quantizes(&self) -> bool {
        let Some(operator) = self.target.strip_prefix("torch.ops.") else { return false };
        operator.starts_with("quantized_decomposed.")
            || (operator.starts_with("torchao.")
                && ["quantize_affine", "choose_"].iter().any(|it| operator.contains(it)))
    }
}

impl InputSpec {
    pub fn parameter(&self) -> Option<&str> {
        if let Self::Parameter { parameter_name } = self { Some(parameter_name) } else { None }
    }

    /// The name of a tensor that the archive holds.
    pub fn stored(&self) -> Option<&str> {
        match self {
            Self::Parameter { parameter_name: name } | Self::Buffer { buffer_name: name } => Some(name),
            _ => None,
        }
    }
}

impl Size {
    pub fn in_example(&self) -> Option<i64> {
        match self {
            Self::Fixed(size) => Some(*size),
            Self::Symbolic { hint, .. } => hint.as_ref()?.as_int,
        }
    }
}

impl Argument {
    /// The names of all the values that it refers to.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Tensors(items) => items.iter().map(|item| item.name.as_str()).collect(),
            Self::List(items) => items.iter().flat_map(Self::names).collect(),
            single => single.name().into_iter().collect(),
        }
    }

    /// The name of the value that it refers to.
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

impl ScalarType {
    pub fn element(self) -> Result<Element> {
        Element::in_archive(self.0)
    }
}
