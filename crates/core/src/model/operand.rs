//! Operators and their operands, described by type and shape and without the tensors' contents. Back ends translate
//! their runtime's calls into these types. The harness counts MACs from them, and compares them between the candidate
//! and the baseline to say what changed.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::util::display;

/// An argument or a result of an operator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Operand {
    #[default]
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Tensor {
        shape: Vec<i64>,
        dtype: String,
        layout: Layout,
    },
    /// A nested tensor: the shape of each of its parts.
    Ragged(Vec<Vec<i64>>),
    /// A list, a tuple, or the contents of an object such as a packed weight.
    List(Vec<Operand>),
    Dict(Vec<(String, Operand)>),
    /// A value that the back end cannot look into.
    Opaque,
}

/// A borrowed view of an `Operand::Tensor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorType<'a> {
    pub shape: &'a [i64],
    pub dtype: &'a str,
    pub layout: Layout,
}

/// The order of a tensor's elements in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Layout {
    #[default]
    Contiguous,
    ChannelsLast,
    /// The tensor is dense, in any other order.
    Transposed,
    /// The tensor has gaps or repeats, as a slice or a broadcast has.
    Strided,
    /// The tensor is sparse, or is stored in a library's own blocks.
    Special,
}

/// The multiply-accumulates of one call, as far as its back end can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Arithmetic {
    /// A formula gave this number.
    Macs(u64),
    /// The operator does all of its arithmetic through the operators that it calls.
    InItsCalls,
    /// The back end has no formula for the operator.
    #[default]
    Unknown,
}

/// An operator together with the operands of a call. Calls with equal operands share one `Operator`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Operator {
    /// The runtime's own name for the operator, such as `aten::_convolution`.
    pub name: String,
    /// The name without its namespace and underscores, such as `convolution`.
    pub short_name: String,
    /// The name that budgets use, which is the same in every format, such as `conv2d`.
    pub kind: String,
    pub arithmetic: Arithmetic,
    /// Whether one of the operator's operands is a weight by definition, as in a linear layer.
    pub takes_weights: bool,
    /// Whether the operator does the work of layers that are then never called.
    pub fuses_layers: bool,
    pub inputs: Vec<Operand>,
    /// The names of the `inputs`, where the runtime has any.
    pub input_names: Vec<String>,
    pub outputs: Vec<Operand>,
}

impl Operand {
    /// Returns the shape, if the operand is a plain tensor.
    pub fn shape(&self) -> Option<&[i64]> {
        match self {
            Self::Tensor { shape, .. } => Some(shape),
            _ => None,
        }
    }

    /// Returns the shape of every tensor in the operand, at any depth.
    pub fn shapes(&self) -> Vec<&[i64]> {
        match self {
            Self::Tensor { shape, .. } => vec![shape],
            Self::Ragged(shapes) => shapes.iter().map(Vec::as_slice).collect(),
            Self::List(items) => items.iter().flat_map(Self::shapes).collect(),
            Self::Dict(entries) => entries.iter().flat_map(|(_, value)| value.shapes()).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the first size of the first tensor in the operand, which is 1 for a scalar.
    pub fn leading_size(&self) -> Option<u64> {
        self.shapes().first().map(|shape| shape.first().map_or(1, |size| *size as u64))
    }

    /// Returns every tensor in the operand, at any depth, except for nested tensors.
    pub fn tensors(&self) -> Vec<TensorType<'_>> {
        match self {
            Self::Tensor { shape, dtype, layout } => vec![TensorType { shape, dtype, layout: *layout }],
            Self::List(items) => items.iter().flat_map(Self::tensors).collect(),
            Self::Dict(entries) => entries.iter().flat_map(|(_, value)| value.tensors()).collect(),
            _ => Vec::new(),
        }
    }
}

/// Describes a run's arguments for a message or a report, as in `float32 1×4, steps: 3`.
pub fn describe_operands(arguments: &[(Option<String>, Operand)]) -> String {
    let describe = |(name, operand): &(Option<String>, Operand)| match name {
        Some(name) => format!("{name}: {operand}"),
        None => operand.to_string(),
    };
    arguments.iter().map(describe).join(", ")
}

impl Operator {
    pub fn input_tensors(&self) -> Vec<TensorType<'_>> {
        self.inputs.iter().flat_map(Operand::tensors).collect()
    }

    pub fn input_shapes(&self) -> Vec<Vec<i64>> {
        self.inputs.iter().flat_map(Operand::shapes).map(<[i64]>::to_vec).collect()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Contiguous => "contiguous",
            Self::ChannelsLast => "channels-last",
            Self::Transposed => "transposed",
            Self::Strided => "strided",
            Self::Special => "sparse or blocked",
        })
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => write!(formatter, "None"),
            Self::Bool(flag) => write!(formatter, "{flag}"),
            Self::Int(number) => write!(formatter, "{number}"),
            Self::Float(number) => write!(formatter, "{number:?}"),
            Self::Text(text) => write!(formatter, "{text:?}"),
            Self::Tensor { shape, dtype, .. } => write!(formatter, "{dtype} {}", display::shape(shape)),
            Self::Ragged(shapes) => write!(formatter, "nested tensor of {}", shapes.len()),
            Self::List(items) => write!(formatter, "[{}]", display::abridged(items)),
            Self::Dict(entries) => {
                write!(
                    formatter,
                    "{{{}}}",
                    display::abridged(entries.iter().map(|(key, value)| format!("{key}: {value}")))
                )
            }
            Self::Opaque => write!(formatter, "object"),
        }
    }
}
