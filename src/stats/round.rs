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
    /// Whether runs scatter by far more than processes differ, as do pairs of whole runs.
    pub runs_scatter: bool,
    /// Whether the runs are pairs whose sides keep one layout of memory for a whole process.
    pub pairs_keep_a_layout: bool,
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
