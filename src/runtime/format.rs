//! What differs between the formats that run on libtorch.

use anyhow::Result;
use serde::Deserialize;
use tch::Kind;

use super::inputs::Arguments;
use super::model::Probe;
use super::value::Value;
use crate::model::Structure;

/// A point in a run at which time begins to belong to another layer. Mark 0 begins each run.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Mark {
    pub owner: String,
    /// The layers whose calls begin here.
    pub entered: Vec<String>,
}

pub trait Format {
    fn structure(&self) -> &Structure;

    /// The type of the floating weights as saved, if they have just one.
    fn float_kind(&self) -> Option<Kind>;

    /// The inputs that the model takes, for people.
    fn expects(&self) -> String;

    /// The inputs to use when the profile has none.
    fn own_inputs(&mut self) -> Result<Arguments> {
        Ok(Vec::new())
    }

    /// Checks the arguments, and puts them in the form that `call` takes.
    fn bind(&self, arguments: &Arguments) -> Result<Value>;

    fn call(&mut self, bound: &Value, probe: Probe) -> Result<Value>;

    fn mark(&self, id: usize) -> Mark;
}
