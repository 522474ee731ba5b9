//! The top level of `report.json`. A `Report` has a `Profile` with the measurements of each model, and a `Case` with
//! the verdict on each budget.

use super::case::Case;
use super::environment::{Machine, Provenance, Shard};
use super::gate_changes::GateChanges;
use super::profile::Profile;
use super::record::records;

/// The version of the format that this release writes, and the newest that it reads.
pub(crate) const VERSION: u32 = 1;

records! {
    /// Everything that one run of the harness found.
    ///
    /// Times are in nanoseconds, and shares and slowdowns are fractions. What was not measured is absent.
    pub struct Report {
        /// The version of this format.
        pub version: u32,
        /// The machine on which the run was made.
        pub machine: Machine,
        /// The profile file, relative to the root of its repository where it has one.
        pub file: Option<String>,
        /// Which commit was measured, and when.
        pub provenance: Option<Provenance>,
        /// Which part of a split run this is.
        pub shard: Option<Shard>,
        /// How the change loosens the gate itself, if it does.
        pub gate_changes: Option<GateChanges>,
        /// The measurements of each sweep point of each profile that loaded and ran.
        pub profiles: Vec<Profile>,
        /// The verdict on each budget.
        pub cases: Vec<Case>,
    }

}
