//! A machine's speed has moods that can outlast several processes: step 11 of "Intervals" in docs/method.md.
//! Replays of recorded timings set these figures.

use statrs::statistics::Statistics;

use super::Statistic;

/// Fewer processes than this may all have met one mood.
const PROCESSES_FOR_A_MEDIAN: usize = 10;
const PROCESSES_FOR_A_TAIL: usize = 12;
/// A tail or a mean is set by the roughest moods, which are this many standard deviations above the usual one.
const ROUGHEST: f64 = 3.5;

/// The least factors that the interval reaches below its estimate and above. `of_one_process` is the assumed bias's.
pub fn margins(processes: &[Vec<f64>], statistic: Statistic, of_one_process: f64, is_last: bool) -> [f64; 2] {
    let enough = if statistic == Statistic::P50 { PROCESSES_FOR_A_MEDIAN } else { PROCESSES_FOR_A_TAIL };
    if processes.len() < enough && !is_last {
        [of_one_process; 2]
    } else if statistic == Statistic::P50 || processes.len() < 2 {
        [1.0; 2]
    } else {
        let between_processes = processes.iter().map(|runs| statistic.of(runs).ln()).std_dev();
        [1.0, (ROUGHEST * between_processes).exp().min(of_one_process)]
    }
}
