//! Lets a scenario read a model's outputs and set its inputs, without knowing the runtime.
//!
//! Generating tokens and carrying a state both make one run's inputs from the outputs of the run before. A *port* is
//! one input or output of the model. A back end that implements `Ports` supports both of those scenarios.

use anyhow::Result;

/// The name of each input that is part of a decoder's key-value cache starts with this.
pub const PAST_PREFIX: &str = "past_key_values.";

/// The name of each output that becomes such an input in the next step starts with this.
pub const PRESENT_PREFIX: &str = "present.";

/// One input of a model.
#[derive(Clone, Debug, Default)]
pub struct Port {
    /// The name is empty if the model's format has none for this input.
    pub name: String,
    /// Each size is `None` unless the model's file fixes it. The list is empty if the file does not give the rank.
    pub sizes: Vec<Option<i64>>,
    /// Whether the profile gives this input. Under `generate`, any other input is only a placeholder.
    pub is_given: bool,
    /// Whether the profile gives only its shape, and leaves its values open.
    pub is_open: bool,
}

/// A tensor of whole numbers, whatever the type of the input that it is for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IntegerTensor {
    pub shape: Vec<i64>,
    pub values: Vec<i64>,
}

/// What a model keeps within itself from one run to the next.
pub enum InternalState {
    /// No run has changed any of the model's buffers or attributes.
    None,
    /// Runs change the model's buffers. If those are a key-value cache, this is how many positions it has room for.
    Buffers(Option<i64>),
    /// The model's format does not show whether it has a state.
    Hidden,
}

/// The inputs and outputs of a loaded model, each known by its position. An input keeps the value that `set` or
/// `carry` gave it until `reset`.
pub trait Ports {
    fn inputs(&self) -> Vec<Port>;

    /// Returns the names of the last run's outputs, with an empty name for one that has none. Returns `None` before the
    /// first run, and once the outputs have been carried.
    fn outputs(&self) -> Result<Option<Vec<String>>>;

    /// Returns the values that the profile gives this input in the current draw.
    fn read(&self, input: usize) -> Result<IntegerTensor>;

    /// Replaces an input from the next run on. The numbers are converted to the input's own type.
    fn set(&mut self, input: usize, tensor: &IntegerTensor) -> Result<()>;

    /// Gives inputs the outputs of the last run, and frees the other outputs. Each link is an input's position and
    /// then an output's.
    fn carry(&mut self, links: &[(usize, usize)]) -> Result<()>;

    /// Returns, for each sequence of the batch, the row that an output of the last run has at its last position. For
    /// a language model those are the scores of the next token.
    fn last_position(&self, output: usize) -> Result<Vec<Vec<f32>>>;

    /// Puts back the profile's inputs, and the model's own state as it was loaded.
    fn reset(&mut self) -> Result<()>;

    /// Returns what state the model keeps, judging by what the runs so far have changed.
    fn internal_state(&self) -> Result<InternalState>;
}
