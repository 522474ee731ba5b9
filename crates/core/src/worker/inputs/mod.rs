//! Gives each run its inputs, whatever the back end.
//!
//! An input may be one of a `mix`, an output of the run before (`carry`), or the next token of a generation
//! (`generate`). All of that happens outside the timer.

mod carry;
mod decoder;
mod driver;
mod generation;
mod pace;
mod runner;

pub use driver::InputDriver;
pub use runner::UntimedRunner;
