//! Defines the samples of a comparison, which are the pairs of runs that each process made. It also says how many calls
//! make a process long. Most processes are short, since many are needed, and only a long one can meet a rare stall.
//! "The rarest stall that a run rules out" in `docs/internals/statistics.md` says which stalls that covers.

use std::time::Duration;

use super::super::statistic::median;

/// A long process makes the calls that fit in this time, up to [`MAX_CALLS`].
const LONG_PROCESS_TIME: Duration = Duration::from_millis(1200);
const MAX_CALLS: f64 = 1200.0;
/// A slow model would make too few calls in the usual time. It makes those that fit in this time, kept between
/// [`MIN_CALLS_OF_A_SLOW_MODEL`] and [`MAX_CALLS_OF_A_SLOW_MODEL`].
const LONG_PROCESS_TIME_OF_A_SLOW_MODEL: Duration = Duration::from_secs(4);
const MIN_CALLS_OF_A_SLOW_MODEL: f64 = 10.0;
const MAX_CALLS_OF_A_SLOW_MODEL: f64 = 20.0;

/// Returns the number of calls in a row that a long process makes, for a model whose calls each take `call`.
pub fn long_process_calls(call: Duration) -> usize {
    let min_calls = LONG_PROCESS_TIME_OF_A_SLOW_MODEL
        .div_duration_f64(call)
        .clamp(MIN_CALLS_OF_A_SLOW_MODEL, MAX_CALLS_OF_A_SLOW_MODEL);
    LONG_PROCESS_TIME.div_duration_f64(call).clamp(min_calls, MAX_CALLS) as usize
}

/// The times of the candidate and the baseline on the same input.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub candidate: f64,
    pub baseline: f64,
}

/// The samples from one worker of the candidate and one of the baseline. Neither list may be empty.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// The candidate's time divided by the baseline's, for each pair. The typical call is estimated from these.
    pub ratios: Vec<f64>,
    /// The times from which the stream of calls is estimated. They can include instrumented pairs that have no ratio.
    pub pairs: Vec<Pair>,
    /// The number of calls that each side made in a row, which decides whether the process is long.
    pub calls: usize,
}

impl Process {
    /// Returns the ratio of this process's own typical call.
    pub(super) fn median_ratio(&self) -> f64 {
        median(&self.ratios)
    }

    /// Returns the mean time of each side.
    pub(super) fn mean_times(&self) -> Pair {
        Pair {
            candidate: self.pairs.iter().map(|pair| pair.candidate).sum::<f64>() / self.pairs.len() as f64,
            baseline: self.pairs.iter().map(|pair| pair.baseline).sum::<f64>() / self.pairs.len() as f64,
        }
    }

    /// Returns whether this process's own typical call, or its own stream of calls, has a ratio above `limit`.
    pub(super) fn exceeds(&self, limit: f64) -> bool {
        let mean = self.mean_times();
        self.median_ratio() > limit || mean.candidate > limit * mean.baseline
    }
}
