//! What the schedule asks of a sampler, and what it is told.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Take `runs`, and go on until `fill` has passed, but stop at `deadline` or at `most_runs`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub fresh_process: bool,
    pub runs: usize,
    pub most_runs: usize,
    pub fill: Duration,
    pub deadline: Duration,
}

impl Round {
    pub fn in_same_process(runs: usize, deadline: Duration) -> Self {
        Self { fresh_process: false, runs, most_runs: runs, fill: Duration::ZERO, deadline }
    }

    pub(super) fn in_fresh_process(runs: usize, deadline: Duration) -> Self {
        Self { fresh_process: true, ..Self::in_same_process(runs, deadline) }
    }

    /// The same for a lane that needs this many runs.
    pub fn with_runs(self, runs: usize) -> Self {
        Self { runs, most_runs: if self.fill.is_zero() { runs } else { self.most_runs.max(runs) }, ..self }
    }

    /// A round has at least one run, whatever its deadline.
    pub fn is_complete(&self, runs: usize, elapsed: Duration) -> bool {
        runs > 0 && (elapsed >= self.deadline || runs >= self.most_runs || (runs >= self.runs && elapsed >= self.fill))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    /// Starting the workers, loading and warming up.
    pub process: Duration,
    /// One more sample of everything that is measured.
    pub run: Duration,
    /// One run of the model, with nothing beside it.
    pub call: Duration,
    /// Whether the runs are pairs of a model and its baseline.
    pub compares: bool,
    /// The runs of a process that is long enough to show stalls, and what the model is like with some age.
    pub long_process: usize,
    /// About how many successive runs make one independent sample.
    pub cluster: f64,
    /// The runs that one process can take before they use too much memory.
    pub room: usize,
}

/// What a profile has taken so far, from before its model was loaded.
#[derive(Clone, Copy, Debug)]
pub struct Spent {
    pub elapsed: Duration,
    pub runs: usize,
    pub processes: usize,
}
