//! Tells a worker how to make one run, and how to order the runs of a round.
//!
//! The controller fills these in for each round, in `sampling::runs`, and `interleave` follows them.

use serde::{Deserialize, Serialize};

use super::input_schedule::{InputSchedule, InputTicket};
use crate::backend::Instrumentation;
use crate::model::Subject;
use crate::quantity::Nanos;
use crate::system::TimeSlices;

/// Runs shorter than this feel the caches that other work leaves behind.
pub const CACHE_SENSITIVE: Nanos = Nanos(2e6);

/// A process makes few runs that are as long as this, so each of them gets a memory layout of its own.
pub const LONG_RUN: Nanos = Nanos(50e6);

/// Returns the length of a time slice for runs of this length. Each switch costs some cache, and a long run has enough
/// slices to cancel the machine's changes even if they are longer.
pub fn slice_for(run: Nanos) -> Nanos {
    Nanos::micros(if run < LONG_RUN { 500.0 } else { 1000.0 })
}

/// How a side gets ready for one run. In a pair, it has slept through the other side's run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RunOptions {
    /// The worker moves to this CPU first, since the CPUs of a shared machine differ in speed from moment to moment.
    pub cpu: Option<usize>,
    /// Whether the worker first runs untimed for a moment, to fill the caches again.
    pub rewarm: bool,
    /// The number of the random input values, which the other side gets too.
    pub draw: Option<u64>,
    /// This chooses the input. It is `None` for a run that is not kept.
    pub ticket: Option<InputTicket>,
    /// The bytes that a sliced run allocates, if its tensors are to be moved to other addresses.
    pub padding: Option<u64>,
    /// This is `None` for a whole run.
    pub slices: Option<TimeSlices>,
}

/// One kind of instrumentation, and how often it runs in a round.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSlot {
    pub instrumentation: Instrumentation,
    /// The slot runs in this fraction of the iterations.
    pub share: f64,
}

/// Says what runs a round is to have.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunOrder {
    /// At least one of these slots runs in every iteration.
    pub slots: Vec<RunSlot>,
    /// Whether the calibration workload runs between the iterations.
    pub workload: bool,
    pub options: RunOptions,
    /// The length of a time slice, if the pairs are sliced.
    pub slice: Option<Nanos>,
    /// This counts the profile's rounds. It seeds the order of the slots, and picks the side that begins.
    pub round_number: usize,
    pub schedule: InputSchedule,
    /// The number of the round's first iteration in the input schedule.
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
