//! Implements `--record`, which measures a profile and writes budgets for it into the profile file.
//!
//! `survey` takes the measurements. `targets` chooses which budgets to write, and `limits` chooses each one's limit,
//! which gives a `Proposal`. `write` then has `edit` put the proposals into the file's text, checks that they read back
//! as intended, and replaces the file. docs/reference/recording.md has the rules as a user sees them.
//!
//! A new metric needs one line in `model/limit_kind.rs`, to say how its limit is recorded.

mod edit;
mod limits;
mod proposal;
mod survey;
mod targets;
#[cfg(test)]
mod tests;
mod write;

pub use edit::with_line_ends_of;
pub use limits::{propose, with_least_headroom};
pub use proposal::Proposal;
pub use survey::measure;
#[cfg(test)]
pub use survey::survey;
pub use targets::is_held_to_a_baseline;
pub use write::{replace, with_proposals, write};
