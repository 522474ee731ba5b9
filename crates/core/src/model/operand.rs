//! Operators and their operands, without the tensors' contents.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::util::display;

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
    Opaque,
}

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
    /// Dense, in any other order.
    Transposed,
    /// With gaps or repeats, as a slice or a broadcast has.
    Strided,
    /// Sparse, or in a library's own blocks.
    Special,
}

/// The multiply-accumulates of one call, as far as its back end can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Arithmetic {
    Macs(u64),
    /// It does all of its arithmetic through the operators that it calls.
    InItsCalls,
    #[default]
    Unknown,
}

/// An operator with the operands of a call. Equal calls share one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Operator {
    /// As its runtime has it: `aten::_convolution`.
    pub name: String,
    /// Without a namespace or marks: `convolution`.
    pub short_name: String,
    /// What a person would call it, in any format: `conv2d`.
    pub kind: String,
    pub arithmetic: Arithmetic,
    /// Whether one of its operands is a weight by definition.
    pub takes_weights: bool,
    /// Whether it does the work of layers that are then never called.
    pub fuses_layers: bool,
    pub inputs: Vec<Operand>,
    /// Of the `inputs`, where its runtime has any.
    pub input_names: Vec<String>,
    pub outputs: Vec<Operand>,
}

impl Operand {
    pub fn shape(&self) -> Option<&[i64]> {
        match self {
            Self::Tensor { shape, .. } => Some(shape),
            _ => None,
        }
    }

    /// The shape of every tensor within it.
    pub fn shapes(&self) -> Vec<&[i64]> {
        match self {
            Self::Tensor { shape, .. } => vec![shape],
            Self::Ragged(shapes) => shapes.iter().map(Vec::as_slice).collect(),
            Self::List(items) => items.iter().flat_map(Self::shapes).collect(),
            Self::Dict(entries) => entries.iter().flat_map(|(_, value)| value.shapes()).collect(),
            _ => Vec::new(),
        }
    }

    /// Every plain tensor within it.
    pub fn tensors(&self) -> Vec<TensorType<'_>> {
        match self {
            Self::Tensor { shape, dtype, layout } => vec![TensorType { shape, dtype, layout: *layout }],
            Self::List(items) => items.iter().flat_map(Self::tensors).collect(),
            Self::Dict(entries) => entries.iter().flat_map(|(_, value)| value.tensors()).collect(),
            _ => Vec::new(),
        }
    }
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
