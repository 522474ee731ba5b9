//! What a worker is told about one run, and about the order of the runs in a round.

use serde::{Deserialize, Serialize};

use super::input_schedule::{InputSchedule, InputTicket};
use crate::backend::Instrumentation;
use crate::model::Subject;
use crate::quantity::Nanos;
use crate::system::TimeSlices;

/// Runs shorter than this feel the caches that other work leaves behind.
pub const CACHE_SENSITIVE: Nanos = Nanos(2e6);

/// From here on a process has few runs, so each gets a layout of its own.
pub const LONG_RUN: Nanos = Nanos(50e6);

/// Each turn costs some cache. A long run has enough of them to cancel the machine's changes with fewer.
pub fn slice_for(run: Nanos) -> Nanos {
    Nanos::micros(if run < LONG_RUN { 500.0 } else { 1000.0 })
}

/// How a side of a pair gets ready for a run, having slept through the other's.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RunOptions {
    /// Moves to this CPU. The CPUs of a shared machine differ in speed from moment to moment.
    pub cpu: Option<usize>,
    /// Runs untimed for a moment.
    pub rewarm: bool,
    /// The inputs that the other side has too.
    pub draw: Option<u64>,
    /// `None` for a run that is not kept.
    pub ticket: Option<InputTicket>,
    /// For a sliced run: moves the tensors of one that allocates this many bytes.
    pub padding: Option<u64>,
    /// `None` for a whole run.
    pub slices: Option<TimeSlices>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSlot {
    pub instrumentation: Instrumentation,
    /// The part of the iterations that it runs in.
    pub share: f64,
}

/// Who runs what in a round.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunOrder {
    /// At least one of them runs in every iteration.
    pub slots: Vec<RunSlot>,
    pub workload: bool,
    pub options: RunOptions,
    /// The length of a turn, if the sides take them within their runs.
    pub slice: Option<Nanos>,
    /// Counts a profile's rounds. It seeds the order of the slots, and picks the side that begins.
    pub ordinal: usize,
    pub schedule: InputSchedule,
    /// The number of the first iteration, by which the schedule deals.
    pub first: u64,
}

/// The kind of run from which the time of `subject` is read.
pub fn instrumentation_for(subject: &Subject) -> Instrumentation {
    match subject {
        Subject::Total => Instrumentation::Plain,
        Subject::Layer(_) | Subject::Pattern(_) => Instrumentation::Layers,
        Subject::Op(_) => Instrumentation::Operators,
    }
}
