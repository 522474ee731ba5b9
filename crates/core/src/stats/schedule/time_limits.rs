//! Says how long sampling may go on, and when an undecided case is given up. With `max_time = "auto"`, cases are
//! sampled for a usual time, and beyond that only while a verdict is within reach. If the user sets `max_time`, that is
//! the usual time, and there is none beyond it.

use std::time::Duration;

use super::super::assessment::{Assessment, Decision, Interval};
use super::super::bursts::{
    assumed_burst_length, burst_fraction_to_cross_limit, risk_of_missing_a_burst, runs_to_meet_a_burst,
};
use super::super::design::{CaseSpec, SequentialTest, StoppingRule};
use super::super::risk::AnalysisTerms;
use super::super::round::{Costs, Spent};

/// With an automatic `max_time`, undecided cases are sampled for this long whether or not a verdict is within reach.
pub const USUAL_TIME: Duration = Duration::from_secs(30);
/// A case that is close to its limit is sampled for up to this long in all, while a verdict is within reach.
const MAX_TIME_FOR_A_CLOSE_CASE: Duration = Duration::from_secs(300);
/// The usual time grows up to this if a tail percentile, or a fixed number of `samples`, needs the runs.
const MAX_TIME_FOR_NEEDED_RUNS: Duration = Duration::from_secs(600);
/// The usual time has room for this many times the needed runs. With only those, the slowest run is the upper bound.
const MULTIPLE_OF_NEEDED_RUNS: u32 = 2;
/// Beside the needed runs, the usual time has room to start this many further processes.
const FURTHER_PROCESSES: u32 = 4;
/// Before there are samples, a mean is planned for as if its limit were this many times its estimate.
const PLANNED_LIMIT_OVER_ESTIMATE: f64 = 2.0;
/// With fewer processes than this, an interval's width says little about how narrow it will become.
pub const MIN_PROCESSES_FOR_A_FORECAST: usize = 10;
/// A forecast lets the true value lie further from the limit than the estimate, by this fraction of the half-width.
const BENEFIT_OF_THE_DOUBT: f64 = 0.4;

impl SequentialTest {
    /// Returns the most time that the whole profile may spend on a case that is close to its limit.
    pub fn longest_time(&self) -> Duration {
        self.max_time.unwrap_or(MAX_TIME_FOR_A_CLOSE_CASE)
    }
}

/// The two times at which sampling can end, both counted from its start.
#[derive(Clone, Copy)]
pub struct TimeLimits {
    /// Until this time, a case is sampled whether or not a verdict is within reach.
    pub usual_end: Duration,
    /// Sampling ends at this time at the latest.
    pub end: Duration,
}

impl TimeLimits {
    /// Sets the limits for a test that needs `needed_runs` runs, and whose first process took `start_up` to get ready.
    pub fn new(design: SequentialTest, needed_runs: usize, costs: Costs, start_up: Duration) -> Self {
        let limits = match design.max_time {
            Some(max_time) => Self::fixed(max_time.mul_f64(design.part_of_time)),
            None if design.stopping == StoppingRule::AfterRecording => Self::fixed(MAX_TIME_FOR_NEEDED_RUNS),
            None => {
                let time_for_runs = costs.run.saturating_mul(MULTIPLE_OF_NEEDED_RUNS * needed_runs as u32);
                let needed_time = start_up + time_for_runs + costs.process_start * FURTHER_PROCESSES;
                let usual_end = needed_time.clamp(USUAL_TIME, MAX_TIME_FOR_NEEDED_RUNS);
                Self { usual_end, end: usual_end.max(MAX_TIME_FOR_A_CLOSE_CASE.mul_f64(design.part_of_time)) }
            }
        };
        // However slowly the first process started, half of the time is left for sampling.
        let after_start_up = |time: Duration| time.max(start_up + time / 2);
        Self { usual_end: after_start_up(limits.usual_end), end: after_start_up(limits.end) }
    }

    fn fixed(end: Duration) -> Self {
        Self { usual_end: end, end }
    }

    /// Returns the time from now until sampling must end.
    pub fn time_left(&self, spent: Spent) -> Duration {
        self.end.saturating_sub(spent.elapsed)
    }

    /// Returns whether more sampling could still decide a case in the time that is left.
    pub fn is_verdict_within_reach(&self, assessment: &Assessment, spent: Spent) -> bool {
        // On a machine this busy, the case waits only a short while for the other work to end.
        if assessment.is_machine_too_busy {
            return spent.elapsed < self.usual_end / 3;
        }
        // Without time beyond the usual, as when the user sets `max_time`, no other case is given up early.
        if self.end == self.usual_end {
            return true;
        }
        let is_usual_time = spent.elapsed < self.usual_end;
        match assessment.decision {
            Decision::Rising => is_usual_time,
            Decision::NeedsLongProcess => spent.elapsed < self.end / 2,
            Decision::NeedsWholeRuns | Decision::NeedsPageFaults => true,
            _ => {
                let is_too_early_to_forecast =
                    assessment.processes < MIN_PROCESSES_FOR_A_FORECAST || assessment.runs_lacking() > 0;
                is_usual_time || is_too_early_to_forecast || self.could_clear_the_limit(assessment, spent)
            }
        }
    }

    /// Forecasts whether the interval could lie wholly on one side of the limit when sampling ends. An interval narrows
    /// with the square root of the time, so its present width says what its final width will be.
    fn could_clear_the_limit(&self, assessment: &Assessment, spent: Spent) -> bool {
        let Interval { estimate, lower, upper } = assessment.interval;
        let width_towards_limit =
            if assessment.is_beyond_limit { (estimate / lower).ln() } else { (upper / estimate).ln() };
        let final_width = width_towards_limit * spent.elapsed.div_duration_f64(self.end).sqrt();
        let distance_to_limit = (estimate / assessment.limit).ln().abs() + BENEFIT_OF_THE_DOUBT * width_towards_limit;
        width_towards_limit.is_finite() && distance_to_limit > final_width
    }
}

/// Returns the fewest runs that give a case an upper bound.
pub fn runs_for_an_upper_bound(case: &CaseSpec, terms: &AnalysisTerms, costs: Costs) -> usize {
    match case.statistic {
        Some(_) if costs.is_comparison => costs.long_process_runs,
        Some(statistic) => statistic.runs_needed(risk_of_missing_a_burst(terms.risk_of_wrong_pass), costs.cluster_size),
        None => 0,
    }
}

/// Returns the runs that a case is expected to need before it passes, which must also rule out bursts.
pub fn runs_expected_for_a_pass(case: &CaseSpec, terms: &AnalysisTerms, costs: Costs) -> usize {
    let Some(statistic) = case.statistic else { return 0 };
    let burst_length = assumed_burst_length(statistic, costs.call).min(case.max_burst_length).max(costs.cluster_size);
    let burst_fraction = burst_fraction_to_cross_limit(statistic, 1.0, PLANNED_LIMIT_OVER_ESTIMATE);
    let for_bursts =
        runs_to_meet_a_burst(burst_fraction, burst_length, risk_of_missing_a_burst(terms.risk_of_wrong_pass));
    for_bursts.max(runs_for_an_upper_bound(case, terms, costs))
}
