//! Checks a profile's inputs against what an exported model requires of them: their types, their sizes, and the values
//! that the export fixed. In Python, PyTorch makes these checks before it runs the graph. The graph itself makes none,
//! so a wrong input could otherwise be timed without any error. The same requirements give seeded inputs for an archive
//! that has no examples.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use latency_budget_core::formats::pytorch::export::dimensions::{Dimension, GivenSize, check_sizes};
use latency_budget_core::formats::pytorch::export::schema::{Argument, Graph, Range, Size};
use latency_budget_core::model::Operand;
use latency_budget_core::profile::Contents;
use tch::Device;

use super::nesting::Leaf;
use crate::torch::arguments::InputValue;
use crate::torch::arrays::seeded_tensor;
use crate::torch::element::ElementType;
use crate::torch::placing::Placer;
use crate::torch::strides::with_strides;
use crate::torch::value::Value;

/// What the export requires of one input of the graph.
pub enum Requirement {
    Tensor {
        element: ElementType,
        dimensions: Vec<Dimension>,
        /// The strides of the example that was exported, if the archive gives them all.
        strides: Option<Vec<i64>>,
        /// Whether the tensor belongs on the CPU even though the model is on an accelerator.
        is_on_cpu: bool,
    },
    /// An integer that was exported as dynamic.
    Number(Dimension),
    /// A value that the export built into the graph. It may be left out, but not changed.
    Constant(Operand),
}

impl Requirement {
    /// Reads the requirement for one of the `graph`'s inputs. `cast` is the profile's `dtype`, which replaces the type
    /// of a floating input.
    pub fn new(
        input: &Argument,
        graph: &Graph,
        ranges: &HashMap<String, Range>,
        cast: Option<ElementType>,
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
                let element = ElementType::in_archive(meta.dtype.0)?;
                let dimensions = meta.sizes.iter().map(|size| Dimension::new(size, ranges)).collect();
                let strides = meta.strides.iter().map(Size::in_example).collect();
                Self::Tensor {
                    element: cast.filter(|_| element.is_float()).unwrap_or(element),
                    dimensions,
                    strides,
                    is_on_cpu,
                }
            }
            Argument::None(_) => Self::Constant(Operand::None),
            Argument::Bool(flag) => Self::Constant(Operand::Bool(*flag)),
            Argument::Int(number) => Self::Constant(Operand::Int(*number)),
            Argument::Float(number) => Self::Constant(Operand::Float(number.0)),
            Argument::Text(text) => Self::Constant(Operand::Text(text.clone())),
            _ => bail!("one of its inputs is of a type that is not supported"),
        })
    }

    /// For a tensor, returns its type and its sizes, with `None` for each that is dynamic.
    pub fn tensor(&self) -> Option<(ElementType, Vec<Option<i64>>)> {
        let Self::Tensor { element, dimensions, .. } = self else { return None };
        Some((*element, dimensions.iter().map(Dimension::fixed).collect()))
    }

    /// Makes an input with the shape and strides of the one that was exported, and with random values.
    pub fn example(&self) -> Result<InputValue> {
        let size = |dimension: &Dimension| dimension.in_example.context("the archive does not give its size");
        Ok(match self {
            Self::Tensor { element, dimensions, strides, .. } => {
                let tensor = seeded_tensor(
                    &dimensions.iter().map(size).collect::<Result<Vec<_>>>()?,
                    *element,
                    Contents::Random,
                )?;
                InputValue::Tensor(with_strides(&tensor, strides.as_ref().unwrap_or(&tensor.stride()))?)
            }
            Self::Number(dimension) => InputValue::Int(size(dimension)?),
            Self::Constant(value) => InputValue::assemble(value.clone(), &mut Vec::new().into_iter())?,
        })
    }

    /// Describes the requirement for a message, as in "float32 (1 to 8)×128".
    pub fn describe(&self) -> String {
        match self {
            Self::Tensor { element, dimensions, .. } if dimensions.is_empty() => format!("{element} scalar"),
            Self::Tensor { element, dimensions, .. } => format!("{element} {}", dimensions.iter().join("×")),
            Self::Number(dimension) => dimension.to_string(),
            Self::Constant(value) => value.to_string(),
        }
    }
}

/// Checks each leaf against its requirement, and returns a tuple of the values that the interpreter takes. Constants
/// are left out of it.
pub fn bind(requirements: &[Requirement], leaves: Vec<Leaf>) -> Result<Value> {
    ensure!(requirements.len() == leaves.len(), "the archive's two descriptions of its inputs disagree");
    let mut sizes = Vec::new();
    let mut values = Vec::new();
    for (requirement, Leaf { name, given }) in requirements.iter().zip(leaves) {
        match (requirement, given) {
            (Requirement::Constant(_), None) => continue,
            (Requirement::Constant(Operand::Float(wanted)), Some(InputValue::Int(given)))
                if *wanted == *given as f64 =>
            {
                continue;
            }
            (Requirement::Constant(wanted), Some(given)) => {
                ensure!(given.describe() == *wanted, "`{name}` was fixed at {wanted} by the export");
                continue;
            }
            (_, None) => bail!("`{name}` is missing"),
            (Requirement::Number(dimension), Some(InputValue::Int(given))) => {
                sizes.push(GivenSize { dimension, size: *given, place: format!("`{name}`") });
            }
            (Requirement::Tensor { element, dimensions, is_on_cpu, .. }, Some(InputValue::Tensor(tensor)))
                if ElementType::of(tensor) == *element && tensor.dim() == dimensions.len() =>
            {
                if *is_on_cpu && tensor.device() != Device::Cpu {
                    // The tensor is moved in place and with all of its storage, since a random input is a view of a
                    // larger one.
                    tensor.shallow_clone().f_set_data(&Placer::default().place(tensor, Device::Cpu, None)?)?;
                }
                for (axis, (dimension, size)) in dimensions.iter().zip(tensor.size()).enumerate() {
                    sizes.push(GivenSize { dimension, size, place: format!("dimension {axis} of `{name}`") });
                }
            }
            _ => bail!("`{name}` must be {}", requirement.describe()),
        }
        values.extend(given.map(InputValue::to_value));
    }
    check_sizes(sizes)?;
    Value::tuple(values)
}
