//! How the candidate and the baseline share one CPU during a pair of runs.

use crate::quantity::Nanos;

/// One side's part in a run that it shares a CPU for.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct TimeSlices {
    /// The CPU time of one turn.
    pub length: Nanos,
    /// Whether it has the first.
    pub leads: bool,
}
