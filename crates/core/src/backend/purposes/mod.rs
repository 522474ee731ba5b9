//! Works out what an input is for, so that it gets fitting values when the profile gives only its shape.
//!
//! Such an input is called *open*. Random numbers would not do for every one: token ids must index their table, and a
//! mask should hide nothing. A back end lists what each operator does with each tensor that it reads. `findings`
//! follows one input through that list, `choice` turns the findings into values, and `question` asks the user for the
//! values that no rule can choose.

mod choice;
mod findings;
mod question;
#[cfg(test)]
mod tests;

pub use choice::{Choice, OpenInput, choose, choose_without_operators};
pub use findings::{Findings, TensorUse, Usage};
pub use question::ask_for_missing_values;
