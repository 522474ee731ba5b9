//! The part of `report.json` that says what a change does to the gate itself. A green run proves little if the same
//! change has raised the limits, so every output lists these for the reviewer.

use serde::{Deserialize, Serialize};

use super::record::records;

records! {
    /// The ways in which the profile file is looser than it was at the merge base.
    pub struct GateChanges {
        /// The merge base.
        pub base: String,
        /// The changes, profile by profile. There is at least one.
        pub changes: Vec<GateChange>,
    }

    /// One way in which the gate is looser.
    pub struct GateChange {
        /// The profile's name. It is followed by points of its sweep or by a machine, if the change is only to those.
        pub profile: String,
        /// What kind of change it is.
        pub kind: GateChangeKind,
        /// The change in words, such as `total::slowdown is raised from 3% to 35%`.
        pub description: String,
        /// The `reason` of an `accepted` entry.
        pub reason: Option<String>,
        /// The line of the profile file that makes the change, unless something was taken out.
        pub line: Option<usize>,
    }
}

/// A kind of change to the gate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GateChangeKind {
    /// The change has a new `accepted` entry.
    Accepted,
    /// A limit allows more than it did.
    Raised,
    /// A limit is gone.
    Removed,
    /// A profile, or a point of its sweep, is no longer checked.
    Deleted,
    /// A setting that decides how strict the gate is, such as `baseline` or `inconclusive`, has changed.
    #[default]
    Setting,
}
