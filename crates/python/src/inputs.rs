//! Makes a module's inputs as plain values and bytes, which `_worker/pytorch/tensors.py` wraps in tensors.
//!
//! They come from the profile, through the generator and the readers that every back end uses, or from the model that
//! this one's outputs are compared with.

use anyhow::{Context, Result, anyhow, bail};
use latency_budget_core::backend::inputs::InputGenerator;
use latency_budget_core::backend::purposes::{self, OpenInput};
use latency_budget_core::formats::array_files;
use latency_budget_core::model::{Arguments, Array, DType, Operand};
use latency_budget_core::profile::{Contents, Input, InputLayout, Setup};
use serde::Serialize;
use serde_bytes::ByteBuf;

/// When a message asks the user for an input's values, it names this as the reason why their use cannot be seen.
const UNFOLLOWED: &str = "its Python code";

#[derive(Serialize)]
pub struct Tensor {
    shape: Vec<i64>,
    /// The dimensions in memory, outermost first.
    order: Vec<usize>,
    dtype: String,
    /// The type of the elements in `bytes`. A random tensor has a whole series of them.
    stored_as: &'static str,
    bytes: ByteBuf,
}

#[derive(Serialize)]
pub enum Argument {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Tensor(Tensor),
    List(Vec<Argument>),
    Tuple(Vec<Argument>),
    Dict(Vec<(String, Argument)>),
}

/// Each argument comes with its keyword, unless it is passed by position.
pub type NamedArguments = Vec<(Option<String>, Argument)>;

fn tensor(array: Array, dtype: &str) -> Argument {
    let order = (0..array.shape.len()).collect();
    let stored_as = array.dtype.name();
    Argument::Tensor(Tensor {
        shape: array.shape,
        order,
        dtype: dtype.to_owned(),
        stored_as,
        bytes: array.bytes.into(),
    })
}

/// Makes the inputs of one variant, in the profile's order.
struct Maker {
    generator: InputGenerator,
    /// The type of any floats whose entry gives none.
    float_type: DType,
    /// The name of the input that is being made, and whether it is passed by that name.
    name: (String, bool),
}

impl Maker {
    /// Chooses values for an input that has neither a `range` nor a `fill`, or asks the user for them.
    fn values_for_an_open_input(&self, dtype: DType, shape: &[i64]) -> Result<Contents> {
        let (name, is_passed_by_name) = self.name.clone();
        let sizes = shape.iter().copied().map(Some).collect();
        let input = OpenInput { name, is_passed_by_name, dtype, needs_dtype: true, sizes };
        let choice = purposes::choose_without_operators(&input, UNFOLLOWED);
        purposes::ask_for_missing_values([(&input, &choice)]).map(|()| choice.contents())
    }

    fn make_all(&mut self, items: &[Input]) -> Result<Vec<Argument>> {
        items.iter().map(|item| self.make(item)).collect()
    }

    fn arranged(&mut self, layout: &InputLayout, input: &Input) -> Result<Argument> {
        let Argument::Tensor(tensor) = self.make(input)? else { bail!("only a tensor has a `layout`") };
        let order = layout.order(tensor.shape.len()).map_err(|why| anyhow!(why))?;
        Ok(Argument::Tensor(Tensor { order, ..tensor }))
    }

    fn make(&mut self, input: &Input) -> Result<Argument> {
        Ok(match input {
            Input::Generated { shape, dtype, contents } => {
                let dtype = dtype.unwrap_or(self.float_type);
                let is_open = *contents == Contents::Random;
                let contents = if is_open { self.values_for_an_open_input(dtype, shape)? } else { *contents };
                tensor(self.generator.series(dtype, shape, contents)?, dtype.name())
            }
            Input::File { path, key, dtype } => {
                let array: Array = array_files::read(path, key.as_deref())?;
                let dtype = dtype.unwrap_or(if array.dtype.is_float() { self.float_type } else { array.dtype });
                // PyTorch would wrap a number that an integer type cannot hold, and this refuses it.
                tensor(if dtype.is_float() { array } else { array.convert(dtype)? }, dtype.name())
            }
            Input::Listed { shape, numbers, dtype } => {
                let dtype = dtype.unwrap_or(self.float_type);
                tensor(Array::from_numbers(dtype, shape, numbers)?, dtype.name())
            }
            Input::Files { pattern, .. } => bail!("no file has been chosen for {pattern}"),
            Input::Arranged(layout, input) => self.arranged(layout, input)?,
            Input::Bool(flag) => Argument::Bool(*flag),
            Input::Int(number) => Argument::Int(*number),
            Input::Float(number) => Argument::Float(*number),
            Input::Text(text) => Argument::Text(text.clone()),
            Input::List(items) => Argument::List(self.make_all(items)?),
            Input::Tuple(items) => Argument::Tuple(self.make_all(items)?),
            Input::Dict(entries) => Argument::Dict(
                entries.iter().map(|(key, item)| Ok((key.clone(), self.make(item)?))).collect::<Result<_>>()?,
            ),
        })
    }
}

/// Makes the inputs that one variant's `setup` gives, for a module whose weights have the type `float_type`.
pub fn from_profile(setup: &Setup, float_type: &str) -> Result<NamedArguments> {
    let float_type = DType::named(float_type).with_context(|| format!("inputs of {float_type} cannot be made"))?;
    let mut maker = Maker { generator: InputGenerator::new(setup.seed), float_type, name: Default::default() };
    let mut arguments = Vec::new();
    for (index, (name, input)) in setup.inputs.iter().flatten().enumerate() {
        maker.name = (name.clone().unwrap_or_else(|| format!("input {}", index + 1)), name.is_some());
        arguments.push((name.clone(), maker.make(input)?));
    }
    Ok(arguments)
}

/// Makes a value again from its description. Its tensors' elements are the next of `elements`.
fn rebuild(operand: Operand, elements: &mut impl Iterator<Item = ByteBuf>) -> Result<Argument> {
    Ok(match operand {
        Operand::None => Argument::None,
        Operand::Bool(flag) => Argument::Bool(flag),
        Operand::Int(number) => Argument::Int(number),
        Operand::Float(number) => Argument::Float(number),
        Operand::Text(text) => Argument::Text(text),
        Operand::Tensor { shape, dtype, .. } => {
            let bytes = elements.next().context("a tensor is missing")?.into_vec();
            tensor(Array { dtype: DType::Float64, shape, bytes }, &dtype)
        }
        Operand::List(items) => {
            Argument::List(items.into_iter().map(|item| rebuild(item, elements)).collect::<Result<_>>()?)
        }
        Operand::Dict(entries) => Argument::Dict(
            entries.into_iter().map(|(key, item)| Ok((key, rebuild(item, elements)?))).collect::<Result<_>>()?,
        ),
        Operand::Ragged(_) | Operand::Opaque => bail!("an input is not a plain tensor, a number or text"),
    })
}

/// Makes the inputs that another model has run on.
pub fn from_another_model(arguments: Arguments) -> Result<NamedArguments> {
    let each = arguments.into_iter();
    each.map(|(name, values)| Ok((name, rebuild(values.layout, &mut values.tensors.into_iter())?))).collect()
}
