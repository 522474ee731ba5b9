//! A machine's speed has moods that can outlast several processes: step 11 of "Intervals" in docs/method.md.
//! Replays of recorded timings set these figures.

use statrs::statistics::Statistics;

use super::Statistic;

/// Fewer processes than this may all have met one mood.
const ENOUGH_PROCESSES: usize = 12;
/// A median can jump from one mood to another, so it is allowed this many standard errors.
const ERRORS_OF_A_MEDIAN: f64 = 6.0;
/// A tail or a mean is set by the roughest moods, which are this many standard deviations above the usual one.
const ROUGHEST: f64 = 4.0;

/// The least factors that the interval reaches below its estimate and above. `of_one_process` is the assumed bias's.
pub fn margins(processes: &[Vec<f64>], statistic: Statistic, of_one_process: f64, is_last: bool) -> [f64; 2] {
    let count = processes.len();
    let between_processes =
        if count > 1 { processes.iter().map(|runs| statistic.of(runs).ln()).std_dev() } else { 0.0 };
    let are_few = count < ENOUGH_PROCESSES && !is_last;
    let widths = match (statistic, are_few) {
        (_, true) => [f64::INFINITY; 2],
        (Statistic::P50, false) => [ERRORS_OF_A_MEDIAN * between_processes / (count as f64).sqrt(); 2],
        (_, false) => [0.0, ROUGHEST * between_processes],
    };
    widths.map(|width| width.exp().min(of_one_process))
}
