//! Computes two of the three widths of an absolute limit's confidence interval: the width between processes, and the
//! width for machine drift. The width for bursts is in `burst_widths`. Each end of the interval takes the widest of the
//! three.

use statrs::statistics::Statistics;

use super::super::confidence_sequence::ProcessSpread;
use super::super::statistic::Statistic;
use super::check::{AbsoluteLimit, Runs};

/// Fewer processes than this may all have met the machine at one speed, so their spread does not show its drift.
const MIN_PROCESSES_TO_MEASURE_DRIFT: usize = 12;
/// A median can jump from one speed of the machine to another, so its width is this many standard errors.
const STANDARD_ERRORS_FOR_A_MEDIAN: f64 = 6.0;
/// A tail or a mean is set by the machine's slowest periods, which lie this many standard deviations above the usual.
const STANDARD_DEVIATIONS_FOR_A_TAIL: f64 = 4.0;

/// How far an interval reaches to each side of its estimate, in natural logarithms, where 0.01 is about 1%.
#[derive(Clone, Copy)]
pub struct Widths {
    pub below: f64,
    pub above: f64,
}

impl Widths {
    fn symmetric(width: f64) -> Self {
        Self { below: width, above: width }
    }

    /// Returns the wider of the two on each side.
    pub fn widest(self, other: Self) -> Self {
        Self { below: self.below.max(other.below), above: self.above.max(other.above) }
    }
}

/// Returns the widths of the confidence sequence over processes. `within_processes` stands for the noise of the runs.
///
/// Each process is weighted by its fraction of the runs, as it is in the estimate.
pub fn between_processes(check: &AbsoluteLimit, runs: &Runs, within_processes: Widths) -> Widths {
    let all_runs = runs.pooled.len() as f64;
    let weights: Vec<f64> = runs.by_process.iter().map(|process| process.len() as f64 / all_runs).collect();
    // This is Kish's effective sample size, which equals the number of processes if all are equally long.
    let processes = 1.0 / weights.iter().map(|weight| weight.powi(2)).sum::<f64>();

    let deviations = runs.process_estimates.iter().map(|estimate| (estimate / runs.estimate).ln());
    let sum_of_squares: f64 =
        weights.iter().zip(deviations).map(|(weight, deviation)| (weight * deviation).powi(2)).sum();
    // With equal weights, this is the ordinary sample standard deviation.
    let measured = if weights.len() > 1 { processes * (sum_of_squares / (processes - 1.0)).sqrt() } else { 0.0 };

    let spread = ProcessSpread { processes, measured, assumed: check.noise.assumed_bias };
    Widths {
        below: spread.half_width(check.terms.risk_of_wrong_failure, |_| within_processes.below),
        above: spread.half_width(check.terms.risk_of_wrong_pass, |_| within_processes.above),
    }
}

/// Returns the widths that allow for machine drift. A machine can stay fast or slow for several processes, which then
/// agree too well. No width is more than that of a single process, and the multipliers were set by replaying recorded
/// timings.
pub fn for_machine_drift(check: &AbsoluteLimit, runs: &Runs) -> Widths {
    if !check.noise.has_machine_drift {
        return Widths::symmetric(0.0);
    }
    let width_of_one_process = check.bias_factor().ln();
    let processes = runs.process_estimates.len();
    if processes < MIN_PROCESSES_TO_MEASURE_DRIFT && !check.terms.is_final_analysis {
        return Widths::symmetric(width_of_one_process);
    }

    let logarithms = runs.process_estimates.iter().map(|estimate| estimate.ln());
    let standard_deviation = if processes > 1 { logarithms.std_dev() } else { 0.0 };
    if check.statistic == Statistic::P50 {
        let width = STANDARD_ERRORS_FOR_A_MEDIAN * standard_deviation / (processes as f64).sqrt();
        Widths::symmetric(width.min(width_of_one_process))
    } else {
        let width = STANDARD_DEVIATIONS_FOR_A_TAIL * standard_deviation;
        Widths { below: 0.0, above: width.min(width_of_one_process) }
    }
}
