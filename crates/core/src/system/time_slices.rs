//! The data that goes into and comes out of a time-sliced run. In such a run the candidate and the baseline share one
//! CPU in short turns, so that both meet the same machine drift. These types exist on every system, whereas the time
//! slicer itself needs Linux.

use super::cpu_usage::ContextSwitches;
use crate::quantity::Nanos;

/// Tells one worker how to take its turns in a time-sliced run.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct TimeSlices {
    /// The CPU time of one turn.
    pub length: Nanos,
    /// Whether this worker has the first turn.
    pub leads: bool,
}

/// What handing the CPU to the other worker added to a run's measurements. The run's timer was going meanwhile, so the
/// worker subtracts this afterwards.
#[derive(Clone, Copy, Debug, Default)]
pub struct HandOverCost {
    /// The time that the other worker's turns took, with the hand-overs.
    pub wall: Nanos,
    /// The CPU time that this thread spent on the hand-overs.
    pub cpu: Nanos,
    /// The context switches that the hand-overs caused.
    pub switches: ContextSwitches,
}
