//! Takes one profile from its plan to its part of the report.
//!
//! The [`Gate`] first prepares the profile, which may build models and programs for minutes. The harness then takes
//! the machine's lock, and the gate checks the profile: it measures, reaches verdicts and explains the failures.
//! `drift.rs` repeats that against the last release.

mod baseline_state;
mod check;
mod context;
mod diagnosis;
mod drift;
mod memory_and_loading;
mod results;
mod source_files;
#[cfg(test)]
mod tests;

pub use context::{Gate, Prepared, reason_to_skip};
pub use results::Checked;
