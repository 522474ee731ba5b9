//! Implements the command `accept`, which writes what the last run's failures need into the profile file.
//!
//! It measures nothing, and takes its figures from the report. `amounts` works out an `accepted` entry for a profile's
//! comparisons, and new limits for its recorded budgets. `entry_text` writes the entry, and `placement` finds it a place
//! where it merges cleanly. `command` lists those steps.

mod amounts;
mod command;
mod entry_text;
mod placement;
#[cfg(test)]
mod tests;

pub use command::accept;
