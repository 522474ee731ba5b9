//! The description of one of a model's inputs, as a profile gives it.
//!
//! An input is a tensor that is generated, listed or read from a file, or a plain value, or a container of other
//! inputs. The controller sends these descriptions to a worker, whose back end makes the tensors.

use std::fmt;
use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::layout::InputLayout;
use crate::model::DType;
use crate::util::display;

/// The values of a generated tensor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Contents {
    /// Floats are standard normal, and integers are 0 or 1. In a profile this means that the values are left open, and
    /// `backend::purposes` may then choose others.
    Random,
    /// The values are uniform from `low` up to `high`, which is left out. This is the profile's `range`.
    Uniform { low: f64, high: f64 },
    /// Every element has this value.
    Fill(f64),
}

impl Contents {
    /// Returns whether the values are drawn at random, and so differ from run to run.
    pub fn is_random(self) -> bool {
        !matches!(self, Self::Fill(_))
    }
}

/// One input. A tensor without a `dtype` gets its type from its file or from the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// A tensor that the profile gives by its `shape`.
    Generated {
        shape: Vec<i64>,
        dtype: Option<DType>,
        contents: Contents,
    },
    /// A tensor from a file. `key` chooses among the arrays of a file that holds several.
    File {
        path: PathBuf,
        key: Option<String>,
        dtype: Option<DType>,
    },
    /// A tensor whose numbers the profile lists, in row-major order.
    Listed {
        shape: Vec<i64>,
        numbers: Vec<f64>,
        dtype: Option<DType>,
    },
    /// The files that match a pattern. `Setup::variants` replaces it with one `File` in each variant.
    Files {
        pattern: String,
        key: Option<String>,
        dtype: Option<DType>,
    },
    /// A generated tensor, or one from a file, that is not contiguous in memory.
    Arranged(InputLayout, Box<Input>),
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Input>),
    Tuple(Vec<Input>),
    Dict(Vec<(String, Input)>),
}

/// An input with its keyword, or with `None` if it is passed by position.
pub type NamedInput = (Option<String>, Input);

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let typed = |dtype: &Option<DType>| dtype.map(|dtype| format!("{dtype} ")).unwrap_or_default();
        let text = match self {
            Self::Generated { shape, dtype, contents } => {
                let contents = match contents {
                    Contents::Random => String::new(),
                    Contents::Uniform { low, high } => format!(" from {low} to {high}"),
                    Contents::Fill(value) => format!(" of {value}"),
                };
                format!("{}{}{contents}", typed(dtype), display::shape(shape))
            }
            Self::File { path, key, dtype } => {
                let key = key.as_ref().map(|key| format!("[{key}]")).unwrap_or_default();
                format!("{}{}{key}", typed(dtype), crate::util::files::shortened(path).display())
            }
            Self::Listed { shape, numbers, dtype } => {
                format!("{}{} of {}", typed(dtype), display::shape(shape), display::abridged(numbers))
            }
            Self::Files { pattern, key, dtype } => {
                Self::File { path: pattern.into(), key: key.clone(), dtype: *dtype }.to_string()
            }
            Self::Arranged(layout, input) => format!("{input} {layout}"),
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Float(number) => format!("{number:?}"),
            Self::Text(text) => format!("{text:?}"),
            Self::List(items) => format!("[{}]", display::abridged(items)),
            Self::Tuple(items) => format!("({})", display::abridged(items)),
            Self::Dict(entries) => {
                format!("{{{}}}", entries.iter().map(|(key, item)| format!("{key}: {item}")).join(", "))
            }
        };
        formatter.write_str(&text)
    }
}

impl Input {
    /// Returns the tensors and plain values within this input, or the input itself if it is one.
    pub(crate) fn leaves_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::List(items) | Self::Tuple(items) => items.iter_mut().flat_map(Self::leaves_mut).collect(),
            Self::Dict(entries) => entries.iter_mut().flat_map(|(_, item)| item.leaves_mut()).collect(),
            Self::Arranged(_, input) => vec![input],
            leaf => vec![leaf],
        }
    }

    /// Returns whether any tensor within this input has a `layout`.
    pub(crate) fn has_layout(&self) -> bool {
        matches!(self, Self::Arranged(..)) || self.children().into_iter().any(Self::has_layout)
    }

    /// Returns the bytes that the generated tensors within this input take. One without a `dtype` counts as float32.
    pub(super) fn generated_bytes(&self) -> f64 {
        match self {
            Self::Generated { shape, dtype, .. } => {
                let elements: f64 = shape.iter().map(|size| *size as f64).product();
                elements * dtype.unwrap_or(DType::Float32).size() as f64
            }
            other => other.children().into_iter().map(Self::generated_bytes).sum(),
        }
    }

    /// Returns the number of tensors, plain values and containers that make up this input.
    pub(super) fn value_count(&self) -> u64 {
        match self {
            Self::Arranged(_, tensor) => tensor.value_count(),
            other => 1 + other.children().into_iter().map(Self::value_count).sum::<u64>(),
        }
    }

    /// Returns the inputs that this one holds directly.
    fn children(&self) -> Vec<&Self> {
        match self {
            Self::List(items) | Self::Tuple(items) => items.iter().collect(),
            Self::Dict(entries) => entries.iter().map(|(_, item)| item).collect(),
            Self::Arranged(_, tensor) => vec![tensor],
            _ => Vec::new(),
        }
    }
}
