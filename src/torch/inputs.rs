//! Turns a profile's inputs into tensors and values.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use latency_budget_core::backend::purposes::OpenInput;
use latency_budget_core::model::Operand;
use latency_budget_core::profile::{Contents, DType, Input};
use tch::{Device, Kind, Tensor};

use super::draws::DrawnInput;
use super::element::Element;
use super::strides;
use super::value::Value;

pub enum Datum {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Tensor(Tensor),
    List(Vec<Datum>),
    Dict(Vec<(String, Datum)>),
}

/// Those with a name are passed by keyword.
pub type ModelInputs = Vec<(Option<String>, Datum)>;

impl Datum {
    pub fn to_value(&self) -> Result<Value> {
        match self {
            Self::None => Value::none(),
            Self::Bool(flag) => Value::bool(*flag),
            Self::Int(number) => Value::int(*number),
            Self::Float(number) => Value::float(*number),
            Self::Text(text) => Value::text(text),
            Self::Tensor(tensor) => Value::tensor(tensor),
            Self::List(items) => Value::tuple(items.iter().map(Self::to_value)),
            Self::Dict(entries) => Value::dict(entries.iter().map(|(key, datum)| (key.as_str(), datum.to_value()))),
        }
    }

    pub fn from_value(value: &Value) -> Result<Self> {
        Self::assemble(value.describe()?, &mut value.tensors()?.into_iter())
    }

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

    pub fn describe(&self) -> Operand {
        self.to_value().and_then(|value| value.describe()).unwrap_or(Operand::Opaque)
    }

    /// With the same tensors, and no copy of their data.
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
                Self::Dict(entries.iter().map(|(key, it)| (key.clone(), it.shallow_clone())).collect())
            }
        }
    }

    pub fn for_each_tensor(&mut self, change: &mut impl FnMut(&mut Tensor) -> Result<()>) -> Result<()> {
        match self {
            Self::Tensor(tensor) => change(tensor),
            Self::List(items) => items.iter_mut().try_for_each(|item| item.for_each_tensor(change)),
            Self::Dict(entries) => entries.iter_mut().try_for_each(|(_, item)| item.for_each_tensor(change)),
            _ => Ok(()),
        }
    }
}

pub fn describe_arguments(arguments: &ModelInputs) -> String {
    let mut described = arguments.iter().map(|(name, datum)| match name {
        Some(name) => format!("{name}: {}", datum.describe()),
        None => datum.describe().to_string(),
    });
    if arguments.is_empty() {
        "nothing: the profile needs `input_shape` or `inputs`".to_owned()
    } else {
        described.join(", ")
    }
}

/// A tensor that the profile gives by its shape.
pub struct Generated {
    pub tensor: Tensor,
    pub is_random: bool,
    /// If the profile leaves its values open.
    pub open: Option<OpenInput>,
}

/// The argument that is being made.
pub struct Argument {
    pub name: String,
    pub is_passed_by_name: bool,
    /// Its values are then the model's own after the first run, and are never open.
    pub is_carried: bool,
}

/// Makes inputs on the CPU, so that a seed gives the same values for every device, and moves them.
pub struct InputMaker {
    pub device: Device,
    /// What the profile's `dtype` casts floating inputs to.
    pub cast: Option<Element>,
    /// The type of a generated input that names none.
    pub default_kind: Element,
    /// The tensors made so far whose values are random.
    pub random: Vec<DrawnInput>,
    /// Those whose values came from a file, or with the model.
    pub fixed: Vec<Tensor>,
    pub generated: Vec<Generated>,
    /// The values for the open ones that are still to be made. Any beyond those are random.
    pub chosen: std::vec::IntoIter<Contents>,
}

impl InputMaker {
    pub fn make(&mut self, input: &Input, argument: &Argument) -> Result<Datum> {
        Ok(match input {
            Input::Generated { shape, dtype, contents } => {
                Datum::Tensor(self.generate(shape, *dtype, *contents, argument)?)
            }
            Input::Listed { shape, numbers, dtype } => {
                let kind = dtype.map_or(self.default_kind, Element::from);
                Datum::Tensor(self.place(&kind.cast(&Tensor::f_from_slice(numbers)?.f_reshape(shape)?)?)?)
            }
            Input::File { path, key, dtype } => {
                let tensor = super::input_files::read(path, key.as_deref())?;
                let tensor = self.place(&dtype.map_or(Element::of(&tensor), Element::from).cast(&tensor)?)?;
                self.fixed.push(tensor.shallow_clone());
                Datum::Tensor(tensor)
            }
            Input::Arranged(layout, input) => {
                let Datum::Tensor(mut tensor) = self.make(input, argument)? else {
                    bail!("only a tensor has a `layout`")
                };
                let strides =
                    strides::in_order(&tensor.size(), &layout.order(tensor.dim()).map_err(anyhow::Error::msg)?);
                // In place, since a random input keeps hold of this very tensor.
                tensor.f_set_data(&strides::with_strides(&tensor, &strides)?)?;
                Datum::Tensor(tensor)
            }
            Input::Files { .. } => bail!("a variant has one file for each of `files`"),
            Input::Bool(flag) => Datum::Bool(*flag),
            Input::Int(number) => Datum::Int(*number),
            Input::Float(number) => Datum::Float(*number),
            Input::Text(text) => Datum::Text(text.clone()),
            Input::List(items) | Input::Tuple(items) => {
                Datum::List(items.iter().map(|item| self.make(item, argument)).collect::<Result<_>>()?)
            }
            Input::Dict(entries) => {
                let make = |(key, item): &(String, Input)| {
                    let within = Argument { name: format!("{}.{key}", argument.name), ..*argument };
                    Ok((key.clone(), self.make(item, &within)?))
                };
                Datum::Dict(entries.iter().map(make).collect::<Result<_>>()?)
            }
        })
    }

    fn generate(
        &mut self,
        shape: &[i64],
        dtype: Option<DType>,
        contents: Contents,
        argument: &Argument,
    ) -> Result<Tensor> {
        let open = (contents == Contents::Random && !argument.is_carried).then(|| OpenInput {
            name: argument.name.clone(),
            is_passed_by_name: argument.is_passed_by_name,
            dtype: dtype.unwrap_or(DType::Float32),
            needs_dtype: dtype.is_some(),
            sizes: shape.iter().copied().map(Some).collect(),
        });
        let contents = open.as_ref().and_then(|_| self.chosen.next()).unwrap_or(contents);
        let (kind, is_random) =
            (dtype.map_or(self.default_kind, Element::from), !matches!(contents, Contents::Fill(_)));
        let tensor = self.place(&generate(shape, kind, contents)?)?;
        if is_random {
            self.random.push(DrawnInput::random(&tensor, contents, kind));
        }
        self.generated.push(Generated { tensor: tensor.shallow_clone(), is_random, open });
        Ok(tensor)
    }

    /// Moves and casts inputs that came with the model.
    pub fn adopt(&mut self, arguments: &mut ModelInputs) -> Result<()> {
        let mut place = |tensor: &mut Tensor| {
            *tensor = self.place(tensor)?;
            self.fixed.push(tensor.shallow_clone());
            Ok(())
        };
        arguments.iter_mut().try_for_each(|(_, datum)| datum.for_each_tensor(&mut place))
    }

    fn place(&self, tensor: &Tensor) -> Result<Tensor> {
        super::weights::place(tensor, self.device, self.cast)
    }
}

pub fn generate(shape: &[i64], element: Element, contents: Contents) -> Result<Tensor> {
    // libtorch draws no numbers in the types that it only stores.
    let widest = if element.has_fractions() { Kind::Float } else { Kind::Int64 };
    let exact = (element.kind().unwrap_or(widest), Device::Cpu);
    let tensor = match (contents, element.has_fractions() || element.is_complex()) {
        (Contents::Fill(value), _) => Tensor::f_full(shape, value, exact)?,
        (Contents::Random, true) => Tensor::f_randn(shape, (Kind::Float, Device::Cpu))?,
        (Contents::Random, false) => Tensor::f_randint(2, shape, exact)?,
        (Contents::Uniform { low, high }, true) => Tensor::f_empty(shape, exact)?.f_uniform_(low, high)?,
        (Contents::Uniform { low, high }, false) => Tensor::f_randint_low(low as i64, high as i64, shape, exact)?,
    };
    element.cast(&tensor)
}
