//! The figures and phrases that several outputs derive from a report. Each is worked out in one place, so that the
//! terminal, the HTML page and the exports cannot disagree. Most are methods on the report's types, and are not part of
//! the public API.

mod bisection;
mod budget_use;
mod case;
mod figures;
mod gate_changes;
mod load;
mod outcome;
mod profile;

pub(crate) use profile::{OWN_CODE, phase_named, time_of_phase};
