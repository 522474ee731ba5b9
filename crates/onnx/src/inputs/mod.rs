//! Makes the inputs of an ONNX model, and hands them to each run.
//!
//! The work goes in this order. `declared` reads what the graph says of its inputs, and `matching` fits the profile's
//! inputs to those and fills in any that it leaves out. `open_inputs` chooses values where the profile gives none,
//! from the list that `uses` makes. `arrays` then makes the bytes, and `feeder` gives them to the runtime.

mod arrays;
mod declared;
pub mod feeder;
mod kv_cache;
mod matching;
pub mod open_inputs;
mod uses;

pub use arrays::adopt;
pub use declared::declared_inputs;
#[cfg(test)]
pub use matching::complete;
pub use matching::{for_setup, with_declared_dtype};
