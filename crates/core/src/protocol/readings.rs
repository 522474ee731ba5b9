//! What a worker reports.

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loaded {
    pub device: String,
    pub threads: usize,
    pub threading: Threading,
    pub allocator: Allocator,
    /// The one that this worker runs for calibration.
    pub workload: Workload,
    pub load: Nanos,
    pub first_run: Option<Nanos>,
    pub accounts: ThreadAccounts,
    /// For each variant, the first that has the same shapes.
    pub alike: Vec<usize>,
    /// As `Model::found_contents` gives them.
    pub found_contents: Option<Vec<Vec<Contents>>>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WarmedUp {
    pub plain_runs: Vec<Nanos>,
    pub took: Duration,
    pub settled: bool,
    /// The slots that the model can run.
    pub instrumentations: Vec<Instrumentation>,
    /// The median time of the last plain runs, if there were any.
    pub typical: Option<Nanos>,
    /// The runs after which another process of this side will be as warm.
    pub enough: usize,
    /// Whether those last runs were all `solitary`.
    pub solitary: bool,
    /// Where runs differ or overlap: the time from one to the next, on average, if none waits to arrive.
    pub pace: Option<Duration>,
    /// The same if each input came as often as any other.
    pub pace_of_inputs: Option<Duration>,
    /// In the last plain run, unless `warmup` allows too few for the heap to settle.
    pub page_faults: Option<u64>,
}

/// One run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timing {
    pub wall: Nanos,
    /// Time spent waiting for a CPU. If `disturbed`, it is only a bound.
    pub waited: Nanos,
    /// Wall time, less the wait where that is known to have delayed the run.
    pub time: Nanos,
    pub preemptions: u32,
    /// Whether the run waited for a CPU, to an effect that cannot be told.
    pub disturbed: bool,
    /// Whether it is known to have kept to its own thread, and never slept or blocked.
    pub solitary: bool,
    /// The most bytes that its process had held since warm-up, or 0 throughout where that is not told.
    pub peak_resident: u64,
    /// For each of `PartNames::layers`, with its children, or for each of `PartNames::kinds`.
    pub parts: PartTimes,
    pub input: InputChoice,
    /// Under load, where the times above run from its arrival.
    pub request: Option<Box<RequestTimes>>,
}

/// In single precision, since a process keeps one for every layer of every run.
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

/// A side's run in each slot that an iteration has.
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Iteration {
    pub sides: PerSide<SlotTimings>,
    /// Whether the sides took turns within their runs.
    pub sliced: bool,
    /// How much its input counts beside the others of its block.
    pub weight: f64,
    /// The calibration workload's time, less what it waited, unless it was disturbed.
    pub workload: Option<Nanos>,
}

impl Iteration {
    /// The times of pairs are good only for comparing.
    pub fn is_paired(&self) -> bool {
        self.sides.is_pair()
    }

    pub fn has_pair_in(&self, slot: Instrumentation) -> bool {
        self.sides.baseline.as_ref().is_some_and(|baseline| baseline.get(slot).is_some())
    }
}

/// What `Timing::parts` are. The first of each is "", the whole run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PartNames {
    pub layers: IndexSet<String>,
    pub kinds: IndexSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub names: PerSide<PartNames>,
    pub iterations: Vec<Iteration>,
}

/// A few runs that watch each operator, and on an accelerator some without synchronisation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub operators: Vec<Operator>,
    /// Each layer with each of the `operators` that it called, and with none for its time between them.
    pub uses: Vec<(String, Option<usize>)>,
    /// For each run, the time of each of `uses` over all its calls.
    pub use_times: Vec<PartTimes>,
    /// The last run: each stretch's index in `uses`, and its time.
    pub timeline: Vec<(usize, Nanos)>,
    pub unsynchronised: Vec<Nanos>,
}

/// What a run under load has besides its latency.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestTimes {
    /// Its service time is at most this, and at least `least_service`.
    pub service: Nanos,
    pub least_service: Nanos,
    /// Since the arrival before it.
    pub gap: Nanos,
    pub queued: Nanos,
    /// How long after it could have, the generator made the call.
    pub late: Nanos,
    pub was_crowded: bool,
}
