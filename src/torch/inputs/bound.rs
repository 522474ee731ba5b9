//! Arguments that have been checked against a model and put in the form that its format is called with.
//!
//! That work is done once, outside the timer. Each run then gets a copy of the result.

use anyhow::{Result, anyhow};

use crate::torch::arguments::{CallArguments, describe_arguments};
use crate::torch::format::Format;
use crate::torch::strides::with_strides;
use crate::torch::value::Value;

/// Arguments that are ready for `Format::call`.
pub struct BoundArguments {
    /// These share their tensors with the arguments that were bound, so they move with those tensors' windows.
    pub inputs: Value,
    /// Two lines for an error, which show what the model expects and what it got.
    pub comparison: String,
    /// For each tensor, the strides that the format needs it to have, as `Format::strides` gives them.
    strides: Vec<Option<Vec<i64>>>,
}

impl BoundArguments {
    pub fn new(format: &dyn Format, arguments: &CallArguments) -> Result<Self> {
        let comparison =
            format!("\n  expects  {}\n  got      {}", format.describe_expected_inputs(), describe_arguments(arguments));
        let inputs = format.bind(arguments).map_err(|error| anyhow!("the inputs do not fit: {error:#}{comparison}"))?;
        Ok(Self { strides: format.strides(&inputs.tensors()?), inputs, comparison })
    }

    /// Returns a copy for one run, since a model may change a tensor in place or change the length of a list.
    pub fn copy_for_run(&self) -> Result<Value> {
        let copy = self.inputs.deep_copy()?;
        if self.strides.iter().any(Option::is_some) {
            for (mut tensor, strides) in copy.tensors()?.into_iter().zip(&self.strides) {
                if let Some(strides) = strides {
                    tensor.f_set_data(&with_strides(&tensor, strides)?)?;
                }
            }
        }
        Ok(copy)
    }
}

/// Words the error of a run that failed, followed by the lines that show what the model expects and what it got.
pub fn run_failure(error: anyhow::Error, expected_and_given: &str) -> anyhow::Error {
    anyhow!("the model failed: {error:#}{expected_and_given}")
}
