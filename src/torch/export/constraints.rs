//! What an exported program requires of each input: its type, its sizes and their ranges.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use latency_budget_core::model::Operand;
use latency_budget_core::profile::Contents;
use tch::Device;

use super::call_spec::Leaf;
use super::schema::{Argument, Graph, Range, Size};
use super::sizes::{Expression, Linear};
use crate::torch::element::Element;
use crate::torch::inputs::{Datum, generate};
use crate::torch::placing::Placer;
use crate::torch::strides::with_strides;
use crate::torch::value::Value;

pub struct Dimension {
    /// `None` if it cannot be read, and so cannot be checked.
    size: Option<Expression>,
    /// Unless it follows from other sizes in some other way.
    linear: Option<Linear>,
    /// Of the linear form's symbol.
    least: i64,
    most: Option<i64>,
    in_example: Option<i64>,
}

/// The value of each symbol met so far, and the place that set it.
type Symbols = HashMap<String, (i64, String)>;

pub enum Requirement {
    Tensor {
        kind: Element,
        dimensions: Vec<Dimension>,
        /// Those of the example.
        strides: Option<Vec<i64>>,
        /// Whether it belongs there even if the model is on an accelerator.
        is_on_cpu: bool,
    },
    Number(Dimension),
    /// Export built this value into the graph.
    Constant(Operand),
}

impl Dimension {
    fn new(size: &Size, ranges: &HashMap<String, Range>) -> Self {
        let expression = match size {
            Size::Fixed(size) => Some(Expression::Integer(*size)),
            Size::Symbolic { expr_str, .. } => Expression::parse(expr_str),
        };
        let linear = expression.as_ref().and_then(Expression::linear);
        let range = linear.as_ref().and_then(|linear| Some((linear, ranges.get(linear.symbol.as_ref()?)?)));
        // Export writes 2 where no least size was given, and PyTorch then accepts 1 as well.
        let least = range.and_then(|(linear, range)| range.min_val.filter(|least| linear.at(*least) > 2)).unwrap_or(0);
        let most = range.and_then(|(_, range)| range.max_val);
        Self { size: expression, linear, least, most, in_example: size.in_example() }
    }

    fn fixed(&self) -> Option<i64> {
        self.linear.as_ref().filter(|linear| linear.symbol.is_none()).map(|linear| linear.offset)
    }

    /// One that is not linear must come after all that are.
    fn check(&self, given: i64, place: String, symbols: &mut Symbols) -> Result<()> {
        let (wanted, setters) = match (&self.linear, &self.size) {
            (Some(linear @ Linear { symbol: Some(symbol), .. }), _) => {
                let value = given.saturating_sub(linear.offset) / linear.factor;
                let fits = linear.at(value) == given && value >= self.least && self.most.is_none_or(|it| value <= it);
                ensure!(fits, "{place} is {given}, outside the exported range {self}");
                let (set, setter) = symbols.entry(symbol.clone()).or_insert_with(|| (value, place.clone()));
                (linear.at(*set), setter.clone())
            }
            (Some(Linear { offset, .. }), _) => {
                ensure!(given == *offset, "{place} is {given}, but was exported as fixed at {offset}");
                return Ok(());
            }
            (None, Some(size)) => {
                let setters = size.symbols().into_iter().filter_map(|it| symbols.get(it)).map(|it| &it.1).join(" and ");
                (size.value(&|symbol| Some(symbols.get(symbol)?.0)).unwrap_or(given), setters)
            }
            (None, None) => return Ok(()),
        };
        ensure!(given == wanted, "{place} is {given}, but must be {wanted} to agree with {setters}");
        Ok(())
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Some(linear) = &self.linear else { return formatter.write_str("(from other sizes)") };
        if let Some(size) = self.fixed() {
            return write!(formatter, "{size}");
        }
        let most = self.most.map_or("any".to_owned(), |most| linear.at(most).to_string());
        let step = if linear.factor > 1 { format!(" in steps of {}", linear.factor) } else { String::new() };
        write!(formatter, "({} to {most}{step})", linear.at(self.least).max(1))
    }
}

impl Requirement {
    /// `cast` is what the profile's `dtype` makes of floating inputs.
    pub fn new(
        input: &Argument,
        graph: &Graph,
        ranges: &HashMap<String, Range>,
        cast: Option<Element>,
        is_on_cpu: bool,
    ) -> Result<Self> {
        if let Some(size) = input.name().and_then(|name| graph.sym_int_values.get(name)) {
            return Ok(Self::Number(Dimension::new(size, ranges)));
        }
        Ok(match input {
            Argument::Tensor(named) => {
                let meta = graph
                    .tensor_values
                    .get(&named.name)
                    .with_context(|| format!("the input `{}` has no type", named.name))?;
                let kind = meta.dtype.element()?;
                let dimensions = meta.sizes.iter().map(|size| Dimension::new(size, ranges)).collect();
                let strides = meta.strides.iter().map(Size::in_example).collect();
                Self::Tensor { kind: cast.filter(|_| kind.is_float()).unwrap_or(kind), dimensions, strides, is_on_cpu }
            }
            Argument::None(_) => Self::Constant(Operand::None),
            Argument::Bool(flag) => Self::Constant(Operand::Bool(*flag)),
            Argument::Int(number) => Self::Constant(Operand::Int(*number)),
            Argument::Float(number) => Self::Constant(Operand::Float(number.0)),
            Argument::Text(text) => Self::Constant(Operand::Text(text.clone())),
            _ => bail!("one of its inputs is of a type that is not supported"),
        })
    }

    /// A tensor's type, and those of its sizes that are fixed.
    pub fn tensor(&self) -> Option<(Element, Vec<Option<i64>>)> {
        let Self::Tensor { kind, dimensions, .. } = self else { return None };
        Some((*kind, dimensions.iter().map(Dimension::fixed).collect()))
    }

    /// Like the one that was exported, with random values.
    pub fn example(&self) -> Result<Datum> {
        let size = |dimension: &Dimension| dimension.in_example.context("the archive does not give its size");
        Ok(match self {
            Self::Tensor { kind, dimensions, strides, .. } => {
                let tensor =
                    generate(&dimensions.iter().map(size).collect::<Result<Vec<_>>>()?, *kind, Contents::Random)?;
                Datum::Tensor(with_strides(&tensor, strides.as_ref().unwrap_or(&tensor.stride()))?)
            }
            Self::Number(dimension) => Datum::Int(size(dimension)?),
            Self::Constant(value) => Datum::assemble(value.clone(), &mut Vec::new().into_iter())?,
        })
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Tensor { kind, dimensions, .. } if dimensions.is_empty() => format!("{kind} scalar"),
            Self::Tensor { kind, dimensions, .. } => format!("{kind} {}", dimensions.iter().join("×")),
            Self::Number(dimension) => dimension.to_string(),
            Self::Constant(value) => value.to_string(),
        }
    }
}

/// Checks each leaf, and returns the values of those that are not constants.
pub fn bind(requirements: &[Requirement], leaves: Vec<Leaf>) -> Result<Value> {
    ensure!(requirements.len() == leaves.len(), "the archive's two descriptions of its inputs disagree");
    let mut sizes = Vec::new();
    let mut values = Vec::new();
    for (requirement, (name, given)) in requirements.iter().zip(leaves) {
        match (requirement, given) {
            (Requirement::Constant(_), None) => continue,
            (Requirement::Constant(Operand::Float(wanted)), Some(Datum::Int(given))) if *wanted == *given as f64 => {
                continue;
            }
            (Requirement::Constant(wanted), Some(given)) => {
                ensure!(given.describe() == *wanted, "`{name}` was fixed at {wanted} by the export");
                continue;
            }
            (_, None) => bail!("`{name}` is missing"),
            (Requirement::Number(dimension), Some(Datum::Int(given))) => {
                sizes.push((dimension, *given, format!("`{name}`")))
            }
            (Requirement::Tensor { kind, dimensions, is_on_cpu, .. }, Some(Datum::Tensor(tensor)))
                if Element::of(tensor) == *kind && tensor.dim() == dimensions.len() =>
            {
                if *is_on_cpu && tensor.device() != Device::Cpu {
                    // In place and with all its memory, since a random input is a window on that.
                    tensor.shallow_clone().f_set_data(&Placer::default().place(tensor, Device::Cpu, None)?)?;
                }
                for (axis, (dimension, size)) in dimensions.iter().zip(tensor.size()).enumerate() {
                    sizes.push((dimension, size, format!("dimension {axis} of `{name}`")));
                }
            }
            _ => bail!("`{name}` must be {}", requirement.describe()),
        }
        values.extend(given.map(Datum::to_value));
    }
    let mut symbols = Symbols::new();
    sizes.sort_by_key(|(dimension, ..)| dimension.linear.is_none());
    sizes.into_iter().try_for_each(|(dimension, given, place)| dimension.check(given, place, &mut symbols))?;
    Value::tuple(values)
}
