//! What differs between the formats that run on libtorch.

use std::rc::Rc;

use anyhow::{Result, bail};
use latency_budget_core::backend::Instrumentation;
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::model::{SourceLine, Structure};
use latency_budget_core::profile::Setup;
use tch::Tensor;

use super::device::Device;
use super::element::Element;
use super::inputs::{Datum, ModelInputs};
use super::probes::Probes;
use super::value::Value;

/// An argument that the model's file names.
pub struct Declared {
    pub name: String,
    /// For a tensor that must be given: its type, and the sizes that are fixed, as far as the file says.
    pub tensor: Option<(Element, Vec<Option<i64>>)>,
}

/// One of the things that the model returned, with its name or "", and the tensors within it.
pub type Returned = (String, Vec<Tensor>);

/// For each attribute or buffer, its name and a text that changes when it does.
pub type State = Vec<(String, String)>;

/// Makes plain runs, on any one thread.
pub type Runner = Box<dyn FnMut(&Value) -> Result<Value> + Send>;

pub trait Format {
    /// Reads what only the harness needs, which is no part of the load time. It comes before all else.
    fn finish_loading(&mut self, _: &Setup) -> Result<()> {
        Ok(())
    }

    fn structure(&self) -> &Structure;

    /// The type of the floating weights as saved, if they have just one.
    fn float_kind(&self) -> Option<Element>;

    /// The inputs that the model takes, for people.
    fn expects(&self) -> String;

    /// The inputs to use when the profile has none.
    fn own_inputs(&mut self) -> Result<ModelInputs> {
        Ok(Vec::new())
    }

    /// Checks the arguments, and puts them in the form that `call` takes.
    fn bind(&self, arguments: &ModelInputs) -> Result<Value>;

    /// For each of the `tensors` that `bind` gave, the strides that it must have, unless any copy has them.
    fn strides(&self, _tensors: &[Tensor]) -> Vec<Option<Vec<i64>>> {
        Vec::new()
    }

    /// For a format that neither passes marks nor calls its operators through the dispatcher.
    fn probes(&self, _: &Setup, _: &Rc<Device>) -> Option<Box<dyn Probes>> {
        None
    }

    fn call(&mut self, bound: &Value, probe: Instrumentation) -> Result<Value>;

    /// In order.
    fn declared(&self) -> Vec<Declared> {
        Vec::new()
    }

    /// The items of a tuple, list or dictionary that `call` gave, or else the whole.
    fn returned(&self, result: &Value) -> Result<Vec<Returned>> {
        let parts = match Datum::from_value(result)? {
            Datum::Dict(entries) => entries,
            Datum::List(items) => items.into_iter().map(|item| (String::new(), item)).collect(),
            whole => vec![(String::new(), whole)],
        };
        parts.into_iter().map(|(name, part)| Ok((name, part.to_value()?.tensors()?))).collect()
    }

    /// `None` where it cannot be seen.
    fn state(&self) -> Result<Option<State>> {
        Ok(None)
    }

    /// Puts these parts of the `state` back as they were loaded.
    fn restore(&mut self, changed: &[String]) -> Result<()> {
        let Some(name) = changed.first() else { return Ok(()) };
        bail!(
            "the model changes its own `{name}`, which cannot be reset in this format; pass the state in and out, and `carry` it"
        )
    }

    /// The positions that its buffers for attention's keys have room for.
    fn cache_length(&self) -> Option<i64> {
        None
    }

    /// Each shares the weights.
    fn runner(&self) -> Result<Runner>;

    /// As in `Model`.
    fn compiling_runs(&self) -> usize {
        0
    }

    fn mark(&self, id: usize) -> Mark;

    /// The line that made an outermost call of the last trace, where the format keeps it.
    fn source(&self, _call: usize, _site: Option<usize>) -> Result<Option<SourceLine>> {
        Ok(None)
    }

    /// For Rust code: the layer that holds the parameter whose data is at this address.
    fn owner_of_weight(&self, _address: usize) -> Option<String> {
        None
    }
}
