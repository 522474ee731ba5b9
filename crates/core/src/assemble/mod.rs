//! Fills in the `Report` from a profile's measurements and the outcomes of its cases.
//!
//! This is the last step before anything is printed or written. Measurements have units and hold every sample, whereas
//! the report has plain numbers and only what its readers need. `case` makes the entry for one test case, and `profile`
//! makes the entry with a model's figures, layers and operators.
//!
//! A new metric needs no change here, because its case carries its value and its limit. To show its figure for
//! profiles that do not budget it, add a field to `report::Total`, and fill that in `total`, in `profile.rs`.

mod cases;
mod comparison;
mod layers;
mod operators;
mod profile;
mod runs;
mod scenarios;
mod timeline;
mod times;

pub use cases::case;
pub use profile::profile;
