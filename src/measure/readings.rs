//! What a worker reports.

use std::time::Duration;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::Threading;
use crate::backend::Probe;
use crate::model::Operator;
use crate::profile::{Allocator, Workload};
use crate::quantity::Nanos;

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
    pub warnings: Vec<String>,
}

/// What to run besides the plain model and, where it has layers, the probed one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lanes {
    pub operators: bool,
    pub workload: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WarmedUp {
    pub plain_runs: Vec<Nanos>,
    pub took: Duration,
    pub settled: bool,
    /// The lanes that were asked for and that the model can run.
    pub probes: Vec<Probe>,
    /// The median wall time of the plain runs, if there were any.
    pub typical: Option<Nanos>,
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
    /// For each of `PartNames::layers`, with its children, or for each of `PartNames::kinds`.
    pub parts: PartTimes,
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

/// One run of a side in each lane.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LaneTimings {
    pub plain: Timing,
    pub layers: Option<Timing>,
    pub operators: Option<Timing>,
}

impl LaneTimings {
    pub fn set(&mut self, probe: Probe, timing: Timing) {
        match probe {
            Probe::Plain => self.plain = timing,
            Probe::Layers => self.layers = Some(timing),
            Probe::Operators => self.operators = Some(timing),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Timing> {
        std::iter::once(&self.plain).chain(&self.layers).chain(&self.operators)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Timing> {
        std::iter::once(&mut self.plain).chain(&mut self.layers).chain(&mut self.operators)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Iteration {
    /// The model's, and then the baseline's if there is one.
    pub sides: Vec<LaneTimings>,
    /// The calibration workload's time, less what it waited.
    pub workload: Option<Nanos>,
}

/// What `Timing::parts` are. The first of each is "", the whole run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PartNames {
    pub layers: IndexSet<String>,
    pub kinds: IndexSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    /// For each of `Iteration::sides`.
    pub names: Vec<PartNames>,
    pub iterations: Vec<Iteration>,
}

/// A few runs that watch each operator, and on an accelerator some without synchronisation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub operators: Vec<Operator>,
    /// For each run, the time of each of `operators` over all its calls.
    pub operator_times: Vec<PartTimes>,
    /// For each run, the time outside the operators.
    pub between_operators: Vec<Nanos>,
    /// The last run: each stretch's layer, operator if any, and time.
    pub timeline: Vec<(String, Option<usize>, Nanos)>,
    pub unsynchronised: Vec<Nanos>,
}
