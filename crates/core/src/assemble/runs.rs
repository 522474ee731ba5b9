//! Lists single runs for the report, in the order in which they were made, so that a reader can see warm-up, stalls and
//! drift. A long measurement is thinned out, to keep the report small.

use super::times::rounded_ns;
use crate::explain::NOTICEABLE_WAIT;
use crate::report::Run;
use crate::samples::Measured;

const MAX_TIMED_RUNS: usize = 1000;
const MAX_WARM_UP_RUNS_OF_A_PROCESS: usize = 100;

/// Returns the candidate's plain runs, process by process, with each process's warm-up before its timed runs.
pub fn runs(measured: &Measured) -> Vec<Run> {
    let mut is_kept = choose_runs_to_keep(measured.samples.plain_runs().count()).into_iter();
    let leaves_out_disturbed_runs = measured.leaves_out_disturbed_runs();
    let mut runs = Vec::new();
    for (index, process) in measured.samples.processes.iter().enumerate() {
        let warm_up = process.first_run.iter().chain(&process.warmed_up.candidate.plain_runs);
        for time in warm_up.take(MAX_WARM_UP_RUNS_OF_A_PROCESS) {
            runs.push(Run { process: index, time_ns: rounded_ns(*time), warmup: true, ..Run::default() });
        }
        for run in process.plain_runs().filter(|_| is_kept.next() == Some(true)) {
            runs.push(Run {
                process: index,
                time_ns: rounded_ns(run.time),
                warmup: false,
                disturbed: run.waited > run.wall * NOTICEABLE_WAIT,
                left_out: run.disturbed && leaves_out_disturbed_runs,
            });
        }
    }
    runs
}

/// Says for each of so many runs whether the report keeps it. The choice is random, because taking every nth run would
/// always miss the same steps of a generation, or a regular stall.
fn choose_runs_to_keep(runs: usize) -> Vec<bool> {
    let mut is_kept: Vec<bool> = (0..runs).map(|run| run < MAX_TIMED_RUNS).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut is_kept);
    is_kept
}
