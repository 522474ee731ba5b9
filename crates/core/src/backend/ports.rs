//! What a scenario needs in order to make one run's inputs from the outputs of the run before.

use anyhow::Result;

/// Starts the name of each input that is part of a decoder's cache.
pub const PAST: &str = "past_key_values.";

/// Starts the name of the output that takes its place in the next step.
pub const PRESENT: &str = "present.";

/// One input of a model.
#[derive(Clone, Debug, Default)]
pub struct Port {
    /// Empty where the format has none.
    pub name: String,
    /// Each is `None` unless the file fixes it. Empty where the file does not say.
    pub sizes: Vec<Option<i64>>,
    /// Whether the profile gives it. Under `generate`, any other is only a placeholder.
    pub is_given: bool,
    /// Whether the profile gives only its shape, and leaves its values open.
    pub is_open: bool,
}

/// A tensor of whole numbers, whatever the type of the input that it is for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Integers {
    pub shape: Vec<i64>,
    pub values: Vec<i64>,
}

/// What a model keeps within itself from one run to the next.
pub enum OwnState {
    None,
    /// With the positions that they have room for, if they are a cache that shows it.
    Buffers(Option<i64>),
    /// The format does not tell.
    Hidden,
}

/// Inputs and outputs go by their positions. An input keeps what it was given until `reset`.
pub trait Ports {
    fn inputs(&self) -> Vec<Port>;

    /// The names of the last run's outputs, each empty if it has none. `None` once they have been carried, and before any run.
    fn outputs(&self) -> Result<Option<Vec<String>>>;

    /// As the profile gives it, in this draw.
    fn read(&self, input: usize) -> Result<Integers>;

    fn set(&mut self, input: usize, tensor: &Integers) -> Result<()>;

    /// Gives each input an output of the last run, and lets go of the others.
    fn carry(&mut self, links: &[(usize, usize)]) -> Result<()>;

    /// For each sequence of a batch, what an output of the last run has at its last position.
    fn last_position(&self, output: usize) -> Result<Vec<Vec<f32>>>;

    /// Puts back the profile's inputs, and the model's own state as it was loaded.
    fn reset(&mut self) -> Result<()>;

    /// By what the runs so far have changed.
    fn own_state(&self) -> Result<OwnState>;
}
