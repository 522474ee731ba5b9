//! Finds the layers that made the candidate slower or larger than its baseline, and says what changed in each.
//!
//! A layer that added time is a *culprit*, and what changed in it is its *cause*. "Causes" in
//! docs/internals/method.md has the rules. The steps are these:
//!
//! 1. `work` lists the operators that each layer calls, on each side, and `added_time` reads what each layer added.
//! 2. `diff` goes through the layers. For a layer that both sides have, `edits` finds the calls that differ.
//! 3. `edited` words the cause of a layer that has such edits, and `unedited` that of any other.
//! 4. `ranking` groups the layers that changed alike into culprits, and puts them in order.

mod added_time;
mod arguments;
mod cause;
mod culprit;
mod diff;
mod edited;
mod edits;
mod layer_change;
mod operator_kinds;
mod ranking;
mod renames;
mod report_entry;
#[cfg(test)]
mod tests;
mod unedited;
pub mod weights;
mod work;

pub use culprit::Culprit;
pub use diff::Changes;
pub use layer_change::RankBy;
pub use renames::Rename;
