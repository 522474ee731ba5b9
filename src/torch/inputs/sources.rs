//! Decides where a model's arguments come from, and has them made.
//!
//! The profile's `inputs` come first. Without those the model runs on the example inputs that were saved with it. A
//! model that has none, such as one in TorchScript, borrows the inputs of the model that it is compared with.

use anyhow::{Result, bail};
use latency_budget_core::backend::{InputLender, LentInputs};
use latency_budget_core::formats::is_for_pytorch;
use latency_budget_core::profile::{Input, NamedInput, Setup};

use super::maker::{ArgumentInfo, InputMaker};
use crate::torch::arguments::CallArguments;
use crate::torch::export::example_inputs_of;
use crate::torch::format::{Format, argument_names};

/// Makes the arguments for one variant's `setup`. There are none if no source has any.
pub fn make_arguments(
    format: &mut dyn Format,
    setup: &Setup,
    maker: &mut InputMaker,
    lender: &dyn InputLender,
) -> Result<CallArguments> {
    // A variable that names no size in `inputs` can only be meant for the dimensions that the other model declares.
    let unused_variable = setup.dimensions.keys().next();
    let wants_examples = setup.inputs.is_none() && unused_variable.is_none();
    let mut examples = if wants_examples { format.example_inputs()? } else { Vec::new() };

    let must_borrow = examples.is_empty() && (setup.inputs.is_none() || unused_variable.is_some());
    if must_borrow && let Some(lent) = declared_by_the_other_model(setup, lender) {
        return make_described(format, &lent, setup, maker);
    }
    if let Some(variable) = unused_variable {
        bail!(
            "`{variable}`, of the `sweep` or `mix`, changes nothing, since this is not an ONNX model; name it in a shape"
        );
    }
    if let Some(inputs) = &setup.inputs {
        return make_described(format, inputs, setup, maker);
    }
    if must_borrow && let Some(borrowed) = setup.inputs_from.as_deref().and_then(example_inputs_of) {
        examples = borrowed;
        // The other model's weights may have another type than this one's.
        maker.cast = maker.cast.or(format.weight_type());
    }
    maker.adopt_examples(&mut examples)?;
    Ok(examples)
}

/// Returns the inputs that the other model of a comparison declares, if another back end runs it. A PyTorch file is
/// read directly instead, since lending would convert all of its tensors to float64 and back.
fn declared_by_the_other_model(setup: &Setup, lender: &dyn InputLender) -> Option<Vec<NamedInput>> {
    let other = setup.inputs_from.as_deref().filter(|other| !is_for_pytorch(other))?;
    match lender.inputs_of(other, setup)? {
        LentInputs::Declared(inputs) => Some(inputs.into_iter().map(|input| (None, input)).collect()),
        LentInputs::Examples(_) => None,
    }
}

/// Makes the arguments that `inputs` describes.
fn make_described(
    format: &dyn Format,
    inputs: &[NamedInput],
    setup: &Setup,
    maker: &mut InputMaker,
) -> Result<CallArguments> {
    let mut arguments = Vec::new();
    for (position, ((keyword, input), name)) in inputs.iter().zip(argument_names(format, inputs)).enumerate() {
        let name = name.unwrap_or_else(|| format!("input {position}"));
        let argument = ArgumentInfo {
            // A tensor within a container cannot have the argument's keyword in its own entry.
            is_passed_by_name: keyword.is_some() && matches!(input, Input::Generated { .. } | Input::Arranged(..)),
            is_carried: setup.scenario.carries(position, &name),
            name,
        };
        arguments.push((keyword.clone(), maker.make(input, &argument)?));
    }
    Ok(arguments)
}
