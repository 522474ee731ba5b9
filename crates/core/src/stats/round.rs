//! Defines what the sampling schedule and a sampler tell each other. The schedule asks for a round, which is a batch of
//! runs. The sampler says what runs and processes cost, and how much it has sampled so far.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A request for a batch of runs.
///
/// The sampler takes `runs` runs, and then goes on until `fill` has passed. It stops early at `deadline` or at
/// `most_runs`. Both times count from the start of the round.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// Whether the runs are made in a new process, and not in the current one.
    pub fresh_process: bool,
    /// The number of runs that the round takes at least, unless its deadline comes first.
    pub runs: usize,
    /// The number of runs that the round takes at most.
    pub most_runs: usize,
    /// The time that the round fills with further runs, if `runs` take less than that.
    pub fill: Duration,
    /// The time after which the round starts no further run.
    pub deadline: Duration,
}

impl Round {
    /// Asks the current process for exactly `runs` runs, or for those that fit before `deadline`.
    pub fn in_same_process(runs: usize, deadline: Duration) -> Self {
        Self { fresh_process: false, runs, most_runs: runs, fill: Duration::ZERO, deadline }
    }

    /// Asks a new process for exactly `runs` runs, or for those that fit before `deadline`.
    pub(super) fn in_fresh_process(runs: usize, deadline: Duration) -> Self {
        Self { fresh_process: true, ..Self::in_same_process(runs, deadline) }
    }

    /// Returns the same round for a run slot that needs `runs` runs. A round with a time to fill still fills it.
    pub fn with_runs(self, runs: usize) -> Self {
        let most_runs = if self.fill.is_zero() { runs } else { self.most_runs.max(runs) };
        Self { runs, most_runs, ..self }
    }

    /// Returns whether the round is over after `runs` runs that took `elapsed`. A round has at least one run, whatever
    /// its deadline.
    pub fn is_complete(&self, runs: usize, elapsed: Duration) -> bool {
        let must_stop = elapsed >= self.deadline || runs >= self.most_runs;
        let has_enough = runs >= self.runs && elapsed >= self.fill;
        runs > 0 && (must_stop || has_enough)
    }
}

/// What sampling costs, and the other facts about a model that the schedule plans with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    /// The time to get a new process ready, which is to start its workers, load the model and warm it up.
    pub process_start: Duration,
    /// The time for one more sample of everything that is measured, which can take several calls of the model.
    pub run: Duration,
    /// The time of one call of the model alone.
    pub call: Duration,
    /// Whether each sample is a pair of runs, one of the candidate and one of the baseline.
    pub is_comparison: bool,
    /// The number of runs in a long process, which is long enough to meet stalls and to show a slowdown with age.
    pub long_process_runs: usize,
    /// The approximate number of successive runs that count as one independent run.
    pub cluster_size: f64,
    /// The number of runs that one process can take before its samples use too much memory.
    pub max_runs_in_a_process: usize,
}

/// How much a sampler has sampled so far.
#[derive(Clone, Copy, Debug)]
pub struct Spent {
    /// The time since sampling began, which includes the loading of the model.
    pub elapsed: Duration,
    pub runs: usize,
    pub processes: usize,
}
