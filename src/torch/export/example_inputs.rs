//! Loads the example inputs that `torch.export.save` stores with a model. A profile without `inputs` runs on these.
//! They can also be borrowed by another model, such as a package that was compiled from the archive.

use std::path::Path;

use anyhow::{Result, bail};
use latency_budget_core::formats::pytorch::export::archive::Archive;

use crate::torch::arguments::{CallArguments, InputValue};
use crate::torch::value::Value;

/// Returns the positional examples and then the keyword ones, or `None` if the archive was saved without any.
pub fn example_inputs(archive: &mut Archive) -> Result<Option<CallArguments>> {
    let Some(bytes) = archive.sample_inputs()? else { return Ok(None) };
    let InputValue::List(parts) = InputValue::from_value(&Value::unpickle(&bytes)?)? else {
        bail!("they are not a tuple")
    };
    let Ok([InputValue::List(positional), InputValue::Dict(keywords)]) = <[InputValue; 2]>::try_from(parts) else {
        bail!("they are not arguments and keywords")
    };
    let keywords = keywords.into_iter().map(|(name, datum)| (Some(name), datum));
    Ok(Some(positional.into_iter().map(|datum| (None, datum)).chain(keywords).collect()))
}

/// Returns the examples of the file at `path`, if it is an archive that has any. Errors are left to be reported by the
/// worker that runs the archive itself.
pub fn example_inputs_of(path: &Path) -> Option<CallArguments> {
    example_inputs(&mut Archive::open(path).ok()?).ok()?
}
