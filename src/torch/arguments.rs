//! The arguments of a call of a model, as Rust values that hold libtorch's tensors.
//!
//! They mirror the Python values that the model was written for. Rust code can look into them and replace their parts,
//! which it cannot do with the `Value` that is finally passed to libtorch.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use latency_budget_core::model::{Operand, describe_operands};
use tch::Tensor;

use super::value::Value;

/// One argument, or one part of an argument. A `List` stands for a tuple too.
pub enum InputValue {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Tensor(Tensor),
    List(Vec<InputValue>),
    Dict(Vec<(String, InputValue)>),
}

/// All the arguments of a call. One that has a name is passed by keyword.
pub type CallArguments = Vec<(Option<String>, InputValue)>;

impl InputValue {
    /// Returns libtorch's form of this value, which shares its tensors.
    pub fn to_value(&self) -> Result<Value> {
        match self {
            Self::None => Value::none(),
            Self::Bool(flag) => Value::bool(*flag),
            Self::Int(number) => Value::int(*number),
            Self::Float(number) => Value::float(*number),
            Self::Text(text) => Value::text(text),
            Self::Tensor(tensor) => Value::tensor(tensor),
            Self::List(items) => Value::tuple(items.iter().map(Self::to_value)),
            Self::Dict(entries) => Value::dict(entries.iter().map(|(key, item)| (key.as_str(), item.to_value()))),
        }
    }

    pub fn from_value(value: &Value) -> Result<Self> {
        Self::assemble(value.describe()?, &mut value.tensors()?.into_iter())
    }

    /// Builds the value that `operand` describes, taking its tensors from `tensors` depth first.
    pub fn assemble(operand: Operand, tensors: &mut std::vec::IntoIter<Tensor>) -> Result<Self> {
        Ok(match operand {
            Operand::None => Self::None,
            Operand::Bool(flag) => Self::Bool(flag),
            Operand::Int(number) => Self::Int(number),
            Operand::Float(number) => Self::Float(number),
            Operand::Text(text) => Self::Text(text),
            Operand::Tensor { .. } => Self::Tensor(tensors.next().context("a tensor is missing")?),
            Operand::List(items) => {
                Self::List(items.into_iter().map(|item| Self::assemble(item, tensors)).collect::<Result<_>>()?)
            }
            Operand::Dict(entries) => Self::Dict(
                entries
                    .into_iter()
                    .map(|(key, item)| Ok((key, Self::assemble(item, tensors)?)))
                    .collect::<Result<_>>()?,
            ),
            Operand::Ragged(_) | Operand::Opaque => bail!("an input is of a type that is not supported"),
        })
    }

    /// Returns the shapes and types within this value, without the contents of its tensors.
    pub fn describe(&self) -> Operand {
        self.to_value().and_then(|value| value.describe()).unwrap_or(Operand::Opaque)
    }

    /// Returns a copy that holds the very same tensors.
    pub fn shallow_clone(&self) -> Self {
        match self {
            Self::None => Self::None,
            Self::Bool(flag) => Self::Bool(*flag),
            Self::Int(number) => Self::Int(*number),
            Self::Float(number) => Self::Float(*number),
            Self::Text(text) => Self::Text(text.clone()),
            Self::Tensor(tensor) => Self::Tensor(tensor.shallow_clone()),
            Self::List(items) => Self::List(items.iter().map(Self::shallow_clone).collect()),
            Self::Dict(entries) => {
                Self::Dict(entries.iter().map(|(key, item)| (key.clone(), item.shallow_clone())).collect())
            }
        }
    }

    /// Calls `change` on each tensor within this value, depth first.
    pub fn for_each_tensor(&mut self, change: &mut impl FnMut(&mut Tensor) -> Result<()>) -> Result<()> {
        match self {
            Self::Tensor(tensor) => change(tensor),
            Self::List(items) => items.iter_mut().try_for_each(|item| item.for_each_tensor(change)),
            Self::Dict(entries) => entries.iter_mut().try_for_each(|(_, item)| item.for_each_tensor(change)),
            _ => Ok(()),
        }
    }
}

/// Describes the arguments for a message or a report, as in `float32 1×4, steps: 3`.
pub fn describe_arguments(arguments: &CallArguments) -> String {
    if arguments.is_empty() {
        "nothing: the profile needs `input_shape` or `inputs`".to_owned()
    } else {
        describe_operands(&arguments.iter().map(|(name, value)| (name.clone(), value.describe())).collect_vec())
    }
}
