//! A profile's `input_shape` and `inputs`, which say what the model is run on.
//!
//! `input` has the typed description of one input, and the other files read it from TOML. No tensor is made here:
//! a back end does that in the worker, with the help of `backend::inputs`.

mod input;
pub(super) mod layout;
mod listed;
mod reader;

pub use input::{Contents, Input, NamedInput};
pub use layout::InputLayout;
#[cfg(test)]
pub(super) use reader::FORMS;
pub use reader::InputReader;
