//! The trait that each kind of libtorch model implements: TorchScript, a `torch.export` archive, an AOTInductor package
//! and a model that is written with tch.
//!
//! It holds only what differs between them, which is how a model describes itself and how it is called. Making inputs,
//! timing runs and attributing time to layers are built on top of it, and are the same for all of them.

use anyhow::{Result, bail};
use latency_budget_core::backend::Instrumentation;
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::formats::pytorch::package::listing::Listing;
use latency_budget_core::model::{SourceLine, Structure};
use latency_budget_core::profile::Setup;
use tch::Tensor;

use super::arguments::{CallArguments, InputValue};
use super::element::ElementType;
use super::value::Value;

/// An argument that the model's file declares.
pub struct DeclaredArgument {
    /// The name is empty if the file gives the argument only a position.
    pub name: String,
    /// If the argument is a tensor that must be given, this has its type and the sizes that the file fixes.
    pub tensor: Option<(ElementType, Vec<Option<i64>>)>,
}

/// One output of the model: its name, which may be empty, and the tensors within it.
pub type NamedOutput = (String, Vec<Tensor>);

/// A snapshot of a model's own state. It has the name of each attribute or buffer, with a text that changes whenever
/// the value does.
pub type StateSnapshot = Vec<(String, String)>;

/// A function that runs the model without instrumentation, on what `Format::bind` returned. It may be sent to another
/// thread.
pub type Runner = Box<dyn FnMut(&Value) -> Result<Value> + Send>;

/// A model that has been loaded, in one of the formats that run on libtorch.
pub trait Format {
    /// Reads what only the harness needs, and which is therefore not counted in the load time. It is called before any
    /// other method.
    fn finish_loading(&mut self, _: &Setup) -> Result<()> {
        Ok(())
    }

    /// Returns what is known of the model without running it.
    fn structure(&self) -> &Structure;

    /// Returns the type in which the floating weights were saved, if they all have the same one.
    fn weight_type(&self) -> Option<ElementType>;

    /// Describes the inputs that the model takes, for an error message.
    fn describe_expected_inputs(&self) -> String;

    /// Returns the example inputs that were saved with the model. They are used if the profile gives no inputs.
    fn example_inputs(&mut self) -> Result<CallArguments> {
        Ok(Vec::new())
    }

    /// Checks the arguments, and puts them in the form that `call` takes.
    fn bind(&self, arguments: &CallArguments) -> Result<Value>;

    /// Returns the strides that each tensor in the result of `bind` must have in a run. An entry is `None`, or missing,
    /// if an ordinary copy of the tensor will do.
    fn strides(&self, _tensors: &[Tensor]) -> Vec<Option<Vec<i64>>> {
        Vec::new()
    }

    /// Returns what an AOTInductor package records about itself. No other format has a listing.
    fn package_listing(&self) -> Option<&Listing> {
        None
    }

    /// Runs the model once on a copy of what `bind` returned.
    fn call(&mut self, bound: &Value, instrumentation: Instrumentation) -> Result<Value>;

    /// Returns the arguments that the model's file declares, in order.
    fn declared_arguments(&self) -> Vec<DeclaredArgument> {
        Vec::new()
    }

    /// Splits the result of `call` into outputs: the items of a tuple, a list or a dictionary, or else the whole result.
    fn split_outputs(&self, result: &Value) -> Result<Vec<NamedOutput>> {
        let parts = match InputValue::from_value(result)? {
            InputValue::Dict(entries) => entries,
            InputValue::List(items) => items.into_iter().map(|item| (String::new(), item)).collect(),
            whole => vec![(String::new(), whole)],
        };
        parts.into_iter().map(|(name, part)| Ok((name, part.to_value()?.tensors()?))).collect()
    }

    /// Returns a snapshot of the model's own state, or `None` if the format hides it.
    fn state(&self) -> Result<Option<StateSnapshot>> {
        Ok(None)
    }

    /// Puts these parts of the `state` back as they were loaded.
    fn restore(&mut self, changed: &[String]) -> Result<()> {
        let Some(name) = changed.first() else { return Ok(()) };
        bail!(
            "the model changes its own `{name}`, which cannot be reset in this format; pass the state in and out, and `carry` it"
        )
    }

    /// Returns how many positions the model's own key-value cache has room for, if it keeps one in its buffers.
    fn cache_length(&self) -> Option<i64> {
        None
    }

    /// Returns a function by which another thread can run the model. All such functions share the weights.
    fn runner(&self) -> Result<Runner>;

    /// Returns how many first runs the runtime spends on compiling the model, as `Model::compiling_runs` does.
    fn compiling_runs(&self) -> usize {
        0
    }

    /// Returns what the mark with this number stands for. An instrumented run records a mark at each change of layer.
    fn mark(&self, id: usize) -> Mark;

    /// Returns the line of source that made an outermost call of the last trace, if the format keeps it. `call` is the
    /// call's position in the trace, and `site` is the format's own number for the place that made it.
    fn source(&self, _call: usize, _site: Option<usize>) -> Result<Option<SourceLine>> {
        Ok(None)
    }

    /// Returns the layer that holds the parameter whose data is at this address. Only a Rust model can tell.
    fn owner_of_weight(&self, _address: usize) -> Option<String> {
        None
    }
}

/// Returns the model's name for each of `arguments`, if it has one. That is the argument's keyword, or else the name
/// that the model declares at its place among the positional arguments.
pub fn argument_names<Item>(format: &dyn Format, arguments: &[(Option<String>, Item)]) -> Vec<Option<String>> {
    let mut declared_names = format.declared_arguments().into_iter().map(|declared| declared.name);
    let names = arguments.iter().map(|(keyword, _)| keyword.clone().or_else(|| declared_names.next()));
    names.map(|name| name.filter(|name| !name.is_empty())).collect()
}

/// Returns the names of the attributes and buffers that differ between two snapshots of one model.
pub fn changed_names(before: &StateSnapshot, after: &StateSnapshot) -> Vec<String> {
    before.iter().zip(after).filter(|(before, after)| before != after).map(|((name, _), _)| name.clone()).collect()
}
