//! What a worker reports about its model: that it has loaded, that it is warm, and the time of each run.
//!
//! The controller stores these readings as they are, and `samples` reads figures from them.

use std::time::Duration;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::input_schedule::InputChoice;
use super::per_side::PerSide;
use super::threading::Threading;
use crate::backend::Instrumentation;
use crate::model::Operator;
use crate::profile::{Allocator, Contents, Workload};
use crate::quantity::Nanos;
use crate::system::thread_accounts::ThreadAccounts;

/// What a worker says once it has loaded its model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loaded {
    pub device: String,
    pub threads: usize,
    pub threading: Threading,
    pub allocator: Allocator,
    /// This identifies the calibration workload that the worker runs.
    pub workload: Workload,
    /// The time that loading took.
    pub load: Nanos,
    /// The time of the very first run, if the job asked for it.
    pub first_run: Option<Nanos>,
    /// What the worker's system can tell of waits for a CPU.
    pub accounts: ThreadAccounts,
    /// For each variant of the inputs, this is the index of the first variant that has the same shapes.
    pub first_with_same_shapes: Vec<usize>,
    /// The values that a trial run found for open inputs, as `Model::found_contents` gives them.
    pub found_contents: Option<Vec<Vec<Contents>>>,
    pub warnings: Vec<String>,
}

/// What a worker says once it has warmed up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WarmedUp {
    /// The times of the warm-up's plain runs.
    pub plain_runs: Vec<Nanos>,
    pub took: Duration,
    /// Whether the times had stopped falling when the warm-up ended.
    pub settled: bool,
    /// The kinds of run that the model supports.
    pub instrumentations: Vec<Instrumentation>,
    /// The median time of the last plain runs, if there were any.
    pub typical: Option<Nanos>,
    /// Another process of this side will be as warm after this many runs.
    pub runs_needed: usize,
    /// Whether the last runs were all solitary, in the sense of `Timing::solitary`.
    pub solitary: bool,
    /// The mean time from one run to the next if none waits to arrive. It is given where runs differ or overlap.
    pub pace: Option<Duration>,
    /// What `pace` would be if each input came as often as any other.
    pub pace_of_inputs: Option<Duration>,
    /// The page faults of the last plain run. It is `None` if `warmup` allows too few runs for the heap to settle.
    pub page_faults: Option<u64>,
}

/// The timing of one run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timing {
    /// The time on the wall clock.
    pub wall: Nanos,
    /// The time that the run spent waiting for a CPU. If the run is `disturbed`, this is only an upper bound.
    pub waited: Nanos,
    /// The time that counts as the model's. It is the wall time, less the wait where that is known to have delayed the
    /// run.
    pub time: Nanos,
    /// The number of times that the kernel took the CPU away.
    pub preemptions: u32,
    /// Whether the run waited for a CPU, to an effect that cannot be told.
    pub disturbed: bool,
    /// Whether it is known to have kept to its own thread, and never slept or blocked.
    pub solitary: bool,
    /// The most bytes that its process had held since warm-up, or 0 throughout where that is not told.
    pub peak_resident: u64,
    /// The time of each of `PartNames::layers` with its children, or of each of `PartNames::kinds`. A plain run has
    /// none.
    pub parts: PartTimes,
    /// The input that the run had.
    pub input: InputChoice,
    /// This is given under load, where the times above begin at the request's arrival.
    pub request: Option<Box<RequestTimes>>,
}

/// The time of each layer or kind of operator in one run. They are kept in single precision, since there is one for
/// every layer of every run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartTimes(Vec<f32>);

impl PartTimes {
    /// A part that was first met after this run took no time in it.
    pub fn get(&self, part: usize) -> Nanos {
        Nanos(self.0.get(part).map_or(0.0, |nanos| f64::from(*nanos)))
    }
}

impl From<Vec<Nanos>> for PartTimes {
    fn from(times: Vec<Nanos>) -> Self {
        Self(times.iter().map(|time| time.0 as f32).collect())
    }
}

/// One side's runs in one iteration, with one for each run slot that took part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SlotTimings(Vec<(Instrumentation, Timing)>);

impl SlotTimings {
    pub fn set(&mut self, instrumentation: Instrumentation, timing: Timing) {
        self.0.reserve_exact(1);
        self.0.push((instrumentation, timing));
    }

    pub fn get(&self, instrumentation: Instrumentation) -> Option<&Timing> {
        self.0.iter().find(|(slot, _)| *slot == instrumentation).map(|(_, timing)| timing)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Timing> {
        self.0.iter().map(|(_, timing)| timing)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Timing> {
        self.0.iter_mut().map(|(_, timing)| timing)
    }
}

/// One step of a round, in which each side makes at most one run in each slot, all on the same input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Iteration {
    pub sides: PerSide<SlotTimings>,
    /// Whether the two sides shared a CPU in time slices.
    pub sliced: bool,
    /// How much its input counts beside the others of its block.
    pub weight: f64,
    /// The calibration workload's time, less what it waited, unless it was disturbed.
    pub workload: Option<Nanos>,
}

impl Iteration {
    /// Whether the baseline ran too. The times of pairs are good only for comparing the two sides.
    pub fn is_paired(&self) -> bool {
        self.sides.is_pair()
    }

    pub fn has_pair_in(&self, slot: Instrumentation) -> bool {
        self.sides.baseline.as_ref().is_some_and(|baseline| baseline.get(slot).is_some())
    }
}

/// Names the entries of `Timing::parts`. The first name in each list is "", which stands for the whole run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PartNames {
    pub layers: IndexSet<String>,
    pub kinds: IndexSet<String>,
}

/// The iterations of one round.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub names: PerSide<PartNames>,
    pub iterations: Vec<Iteration>,
}

/// The results of a few runs that time each operator. No verdict rests on them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub operators: Vec<Operator>,
    /// Each entry is a layer with the index of one of the `operators` that it called, or with `None` for its time
    /// between operators.
    pub uses: Vec<(String, Option<usize>)>,
    /// For each run, this has the time of each of `uses`, summed over its calls.
    pub use_times: Vec<PartTimes>,
    /// The stretches of the last run in order, each with its index in `uses` and its time.
    pub timeline: Vec<(usize, Nanos)>,
    /// On an accelerator, these are the times that a timer would read if it did not wait for the device.
    pub unsynchronised: Vec<Nanos>,
}

/// What is known of a request under load, besides its latency.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestTimes {
    /// The request spent at most this long in the model, and at least `least_service`.
    pub service: Nanos,
    pub least_service: Nanos,
    /// The time since the arrival before it.
    pub gap: Nanos,
    /// The time that it waited for a free caller.
    pub queued: Nanos,
    /// The call was made this long after it could have been, through a delay in the harness or the machine.
    pub late: Nanos,
    /// Whether the load's own threads can have kept each other from a CPU.
    pub was_crowded: bool,
}
