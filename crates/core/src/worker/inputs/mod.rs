//! Gives each run its inputs, whatever the back end: from a mix, from the run before, or as a step of a generation.

mod carry;
mod decoder;
mod driver;
mod generation;
mod pace;
mod stage;

pub use driver::InputDriver;
pub use stage::UntimedRunner;
