//! What differs between the formats that run on libtorch.

use anyhow::Result;
use tch::Kind;

use super::inputs::ModelInputs;
use super::value::Value;
use crate::backend::Probe;
use crate::backend::marks::Mark;
use crate::model::{SourceLine, Structure};

pub trait Format {
    fn structure(&self) -> &Structure;

    /// The type of the floating weights as saved, if they have just one.
    fn float_kind(&self) -> Option<Kind>;

    /// The inputs that the model takes, for people.
    fn expects(&self) -> String;

    /// The inputs to use when the profile has none.
    fn own_inputs(&mut self) -> Result<ModelInputs> {
        Ok(Vec::new())
    }

    /// Checks the arguments, and puts them in the form that `call` takes.
    fn bind(&self, arguments: &ModelInputs) -> Result<Value>;

    fn call(&mut self, bound: &Value, probe: Probe) -> Result<Value>;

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
