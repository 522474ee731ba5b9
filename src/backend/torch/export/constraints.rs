//! What an exported program requires of each input: its type, its sizes and their ranges.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use tch::{Kind, Tensor};

use super::call_spec::Leaf;
use super::schema::{Argument, Graph, Range, Size};
use crate::backend::torch::inputs::Datum;
use crate::backend::torch::value::Value;
use crate::backend::torch::weights::is_float;
use crate::model::Operand;

/// `factor × symbol + offset`, the only form that export allows for an input's size.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Linear {
    symbol: Option<String>,
    factor: i64,
    offset: i64,
}

pub struct Dimension {
    size: Linear,
    /// Of the symbol.
    least: i64,
    most: Option<i64>,
}

pub enum Requirement {
    Tensor {
        kind: Kind,
        dimensions: Vec<Dimension>,
    },
    Number(Dimension),
    /// Export built this value into the graph.
    Constant(Operand),
}

impl Linear {
    /// Reads SymPy's `srepr` of a size, and returns what follows it.
    fn parse(text: &str, depth: usize) -> Option<(Self, &str)> {
        let (function, mut rest) = text.trim_start_matches([',', ' ']).split_once('(').filter(|_| depth < 8)?;
        if matches!(function, "Integer" | "Symbol") {
            let (inside, rest) = rest.split_once(')')?;
            let leaf = match function {
                "Integer" => Self { offset: inside.parse().ok()?, ..Self::default() },
                _ => Self { symbol: Some(inside.split('\'').nth(1)?.to_owned()), factor: 1, offset: 0 },
            };
            return Some((leaf, rest));
        }
        let mut result: Option<Self> = None;
        while !rest.starts_with(')') {
            let (term, after) = Self::parse(rest, depth + 1)?;
            rest = after;
            result = Some(match result {
                Some(so_far) => so_far.combine(function, term)?,
                None => term,
            });
        }
        Some((result?, &rest[1..]))
    }

    fn combine(self, function: &str, other: Self) -> Option<Self> {
        let (mut symbolic, constant) = if other.symbol.is_some() { (other, self) } else { (self, other) };
        match (function, constant.symbol) {
            ("Add", None) => symbolic.offset = symbolic.offset.checked_add(constant.offset)?,
            ("Mul", None) if constant.offset > 0 => {
                symbolic.factor = symbolic.factor.checked_mul(constant.offset)?;
                symbolic.offset = symbolic.offset.checked_mul(constant.offset)?;
            }
            _ => return None,
        }
        Some(symbolic)
    }

    fn at(&self, symbol: i64) -> i64 {
        self.factor.saturating_mul(symbol).saturating_add(self.offset)
    }
}

impl Dimension {
    fn new(size: &Size, ranges: &HashMap<String, Range>) -> Result<Self> {
        let size = match size {
            Size::Fixed(size) => Linear { offset: *size, ..Linear::default() },
            Size::Symbolic { expr_str } => {
                Linear::parse(expr_str, 0).with_context(|| format!("the input size {expr_str} is not supported"))?.0
            }
        };
        let range = size.symbol.as_ref().and_then(|symbol| ranges.get(symbol));
        // Export writes 2 where no least size was given, and PyTorch then accepts 1 as well.
        let least = range.and_then(|range| range.min_val).filter(|least| size.at(*least) > 2).unwrap_or(0);
        Ok(Self { size, least, most: range.and_then(|range| range.max_val) })
    }

    /// `symbols` has the value of each symbol met so far, and the place that set it.
    fn check(&self, given: i64, place: String, symbols: &mut HashMap<String, (i64, String)>) -> Result<()> {
        let Some(symbol) = &self.size.symbol else {
            ensure!(given == self.size.offset, "{place} is {given}, but was exported as fixed at {self}");
            return Ok(());
        };
        let value = given.saturating_sub(self.size.offset) / self.size.factor;
        let fits = self.size.at(value) == given && value >= self.least && self.most.is_none_or(|most| value <= most);
        ensure!(fits, "{place} is {given}, outside the exported range {self}");
        let (set, setter) = symbols.entry(symbol.clone()).or_insert_with(|| (value, place.clone()));
        ensure!(*set == value, "{place} is {given}, but must be {} to agree with {setter}", self.size.at(*set));
        Ok(())
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.size.symbol.is_none() {
            return write!(formatter, "{}", self.size.offset);
        }
        let most = self.most.map_or("any".to_owned(), |most| self.size.at(most).to_string());
        let step = if self.size.factor > 1 { format!(" in steps of {}", self.size.factor) } else { String::new() };
        write!(formatter, "({} to {most}{step})", self.size.at(self.least).max(1))
    }
}

impl Requirement {
    /// `cast` is what the profile's `dtype` makes of floating inputs.
    pub fn new(input: &Argument, graph: &Graph, ranges: &HashMap<String, Range>, cast: Option<Kind>) -> Result<Self> {
        if let Some(size) = input.name().and_then(|name| graph.sym_int_values.get(name)) {
            return Ok(Self::Number(Dimension::new(size, ranges)?));
        }
        Ok(match input {
            Argument::Tensor(named) => {
                let meta = graph
                    .tensor_values
                    .get(&named.name)
                    .with_context(|| format!("the input `{}` has no type", named.name))?;
                let kind = meta.dtype.kind()?;
                let dimensions = meta.sizes.iter().map(|size| Dimension::new(size, ranges)).collect::<Result<_>>()?;
                Self::Tensor { kind: cast.filter(|_| is_float(kind)).unwrap_or(kind), dimensions }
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
    pub fn tensor(&self) -> Option<(Kind, Vec<Option<i64>>)> {
        let Self::Tensor { kind, dimensions } = self else { return None };
        Some((*kind, dimensions.iter().map(|it| it.size.symbol.is_none().then_some(it.size.offset)).collect()))
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Tensor { kind, dimensions } if dimensions.is_empty() => format!("{} scalar", dtype_name(*kind)),
            Self::Tensor { kind, dimensions } => format!("{} {}", dtype_name(*kind), dimensions.iter().join("×")),
            Self::Number(dimension) => dimension.to_string(),
            Self::Constant(value) => value.to_string(),
        }
    }
}

fn dtype_name(kind: Kind) -> String {
    let described = Tensor::f_empty([0], (kind, tch::Device::Cpu)).map(|tensor| Datum::Tensor(tensor).describe());
    if let Ok(Operand::Tensor { dtype, .. }) = described { dtype } else { format!("{kind:?}") }
}

/// Checks each leaf, and returns the values of those that are not constants.
pub fn bind(requirements: &[Requirement], leaves: Vec<Leaf>) -> Result<Value> {
    ensure!(requirements.len() == leaves.len(), "the archive's two descriptions of its inputs disagree");
    let mut symbols = HashMap::new();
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
                dimension.check(*given, format!("`{name}`"), &mut symbols)?
            }
            (Requirement::Tensor { kind, dimensions }, Some(Datum::Tensor(tensor)))
                if tensor.f_kind()? == *kind && tensor.dim() == dimensions.len() =>
            {
                for (axis, (dimension, size)) in dimensions.iter().zip(tensor.size()).enumerate() {
                    dimension.check(size, format!("dimension {axis} of `{name}`"), &mut symbols)?;
                }
            }
            _ => bail!("`{name}` must be {}", requirement.describe()),
        }
        values.extend(given.map(Datum::to_value));
    }
    Value::tuple(values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_derived_size_is_read() {
        let text = "Add(Mul(Integer(2), Symbol('s4', positive=True, integer=True)), Integer(-1))";
        assert_eq!(Linear::parse(text, 0), Some((Linear { symbol: Some("s4".into()), factor: 2, offset: -1 }, "")));
        assert_eq!(Linear::parse("Mul(Symbol('a'), Symbol('b'))", 0), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_size_that_parses_can_be_solved(text in r"((Add|Mul|Pow)\(|Integer\(-?[0-9]{1,19}\)|Symbol\('s'\)|, |\)|é){1,9}") {
            if let Some((size, _)) = Linear::parse(&text, 0) {
                prop_assert!(size.symbol.is_none() || size.factor > 0);
            }
        }
    }
}
