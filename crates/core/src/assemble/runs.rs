//! The report's single runs, in the order in which they were made.

use super::whole;
use crate::explain::NOTICEABLE_WAIT;
use crate::report::Run;
use crate::samples::Measured;

const RUNS_KEPT: usize = 1000;
/// Of each process.
const WARM_UP_RUNS_KEPT: usize = 100;

/// Which of so many runs to keep. Taking every nth would always miss the same steps of a generation, or a regular stall.
fn picked_at_random(runs: usize) -> Vec<bool> {
    let mut is_kept: Vec<bool> = (0..runs).map(|run| run < RUNS_KEPT).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut is_kept);
    is_kept
}

pub fn runs(measured: &Measured) -> Vec<Run> {
    let mut is_kept = picked_at_random(measured.samples.plain_runs().count()).into_iter();
    let leaves_out_disturbed_runs = measured.leaves_out_disturbed_runs();
    let mut runs = Vec::new();
    for (index, process) in measured.samples.processes.iter().enumerate() {
        let warm_up = process.first_run.iter().chain(&process.warmed_up.candidate.plain_runs).take(WARM_UP_RUNS_KEPT);
        runs.extend(warm_up.map(|time| Run { process: index, time_ns: whole(*time), warmup: true, ..Run::default() }));
        runs.extend(process.plain_runs().filter(|_| is_kept.next() == Some(true)).map(|run| Run {
            process: index,
            time_ns: whole(run.time),
            warmup: false,
            disturbed: run.waited > run.wall * NOTICEABLE_WAIT,
            left_out: run.disturbed && leaves_out_disturbed_runs,
        }));
    }
    runs
}
