//! Puts outcomes and measurements into the words that a user reads. It runs no model, and changes no verdict.
//!
//! `Explainer` writes each case's message. Its first line comes from `figures`, `undecided` or `obstacles`. Under a
//! failure, `blame` and `scenarios` add lines that say where to look, for which `changes` compares the layers with the
//! baseline's. `warnings` lists the reasons to doubt a profile's figures, and `gate_changes` the ways in which a
//! change loosens the gate itself.
//!
//! A new metric needs its words in `figures.rs`, and `blame.rs` must be told whether layers can be blamed for it. The
//! compiler names each of those places.

mod acceptance;
mod blame;
mod changes;
mod comparison;
mod compiler;
mod culprit_lines;
mod explainer;
mod figures;
mod gate_changes;
mod measured_budget;
mod message;
mod obstacles;
mod scenarios;
mod slow_runs;
mod timed;
mod undecided;
mod warnings;

pub use acceptance::describe_amounts;
pub use changes::{Culprit, RankBy};
pub use comparison::{Comparison, differences};
pub use explainer::Explainer;
pub use gate_changes::gate_changes;
#[cfg(feature = "criterion")]
pub use obstacles::why_absent;
pub use slow_runs::SlowRuns;
pub use warnings::{NOTICEABLE_WAIT, cut_short_warning, warnings};
