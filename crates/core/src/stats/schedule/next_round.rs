//! Chooses the next round of runs from what the undecided cases lack. The first process is long, so that it meets
//! stalls. Another long process follows when a case needs one for confirmation. Otherwise the processes are short,
//! because processes are the independent samples, and more of them narrow an interval fastest. A fixed number of
//! `samples`, and `--record`, each have a simpler plan.

use std::time::Duration;

use super::super::assessment::Decision;
use super::super::design::{CaseSpec, SequentialTest, StoppingRule};
use super::super::risk::AnalysisTerms;
use super::super::round::{Costs, Round, Spent};
use super::open_case::OpenCase;
use super::time_limits::{MIN_PROCESSES_FOR_A_FORECAST, TimeLimits, runs_expected_for_a_pass, runs_for_an_upper_bound};

/// Optional cases whose estimates are within their limits keep sampling going for this fraction of the usual time.
const TIME_FRACTION_FOR_FEW_OPTIONAL_CASES: f64 = 0.2;
/// Optional cases get this fraction of the usual time while many of them are undecided.
const TIME_FRACTION_FOR_MANY_OPTIONAL_CASES: f64 = 0.6;
/// Many optional cases are undecided if more than one in this many is.
const OPTIONAL_CASES_PER_UNDECIDED_ONE: usize = 10;

/// If there is no case to say how many runs are needed, the report gets this many.
const RUNS_FOR_A_REPORT: usize = 24;
/// The first round fills this time even if it has its runs, so that a fast model's runs span more than an instant.
const MIN_TIME_OF_FIRST_ROUND: Duration = Duration::from_millis(100);
const MIN_RUNS_IN_A_SHORT_PROCESS: usize = 4;

/// A full process has all the runs that its samples have memory for. After the runs of this many full processes,
/// further processes are kept small, unless a case lacks runs.
const MAX_FULL_PROCESSES: usize = 12;
/// A process that is kept small takes the runs of a full process divided by this.
const SMALL_PROCESSES_IN_A_FULL_ONE: usize = 50;
/// A round that follows a trend takes at most the runs of this many full processes, unless a case lacks more.
const MAX_FULL_PROCESSES_IN_A_TREND_ROUND: usize = MAX_FULL_PROCESSES / 4;

/// A fixed number of `samples` gets one process for this many runs, within the two bounds that follow.
const FIXED_RUNS_PER_PROCESS: usize = 10;
const MIN_PROCESSES_FOR_FIXED_RUNS: usize = 2;
const MAX_PROCESSES_FOR_FIXED_RUNS: usize = 8;

/// `--record` takes this many processes, each with at least the runs and the time that follow.
const RECORDING_PROCESSES: usize = 6;
const MIN_RUNS_IN_A_RECORDING_PROCESS: usize = 10;
const MIN_TIME_OF_A_RECORDING_PROCESS: Duration = Duration::from_millis(400);

/// The plan of one sequential test, which hands out its rounds one at a time.
pub struct Schedule {
    stopping: StoppingRule,
    limits: TimeLimits,
    /// For each case, the fewest runs that give it an upper bound.
    runs_for_bounds: Vec<usize>,
    /// The number of cases that are allowed to stay undecided.
    optional_cases: usize,
    /// The number of rounds that have been handed out.
    rounds: usize,
}

impl Schedule {
    /// Plans a test whose first process has just got ready. `spent` is what that took.
    pub fn new(
        design: SequentialTest,
        cases: &[CaseSpec],
        terms: &[AnalysisTerms],
        costs: Costs,
        spent: Spent,
    ) -> Self {
        let with_terms = || cases.iter().zip(terms);
        let needed_runs = match design.stopping {
            StoppingRule::AfterRuns(runs) => runs,
            _ => with_terms().map(|(case, terms)| runs_expected_for_a_pass(case, terms, costs)).max().unwrap_or(0),
        };
        Self {
            stopping: design.stopping,
            limits: TimeLimits::new(design, needed_runs, costs, spent.elapsed),
            runs_for_bounds: with_terms().map(|(case, terms)| runs_for_an_upper_bound(case, terms, costs)).collect(),
            optional_cases: cases.iter().filter(|case| case.optional).count(),
            rounds: 0,
        }
    }

    /// Returns the fewest runs that give the case at `index` an upper bound.
    pub fn runs_for_a_bound(&self, index: usize) -> usize {
        self.runs_for_bounds[index]
    }

    /// Returns the undecided cases that should keep the sampling going. It leaves out those that cannot be decided in
    /// time, and optional ones that look harmless and have had their time.
    pub fn worth_sampling(&self, mut undecided: Vec<OpenCase>, spent: Spent) -> Vec<OpenCase> {
        let undecided_optional = undecided.iter().filter(|case| case.spec.optional).count();
        let are_many = undecided_optional * OPTIONAL_CASES_PER_UNDECIDED_ONE > self.optional_cases;
        let fraction =
            if are_many { TIME_FRACTION_FOR_MANY_OPTIONAL_CASES } else { TIME_FRACTION_FOR_FEW_OPTIONAL_CASES };
        if spent.elapsed >= self.limits.usual_end.mul_f64(fraction) {
            undecided.retain(|case| !case.spec.optional || case.is_beyond_limit() || case.runs_lacking() > 0);
        }
        undecided
            .retain(|case| case.assessment.is_none_or(|latest| self.limits.is_verdict_within_reach(&latest, spent)));
        undecided
    }

    /// Returns the next round, or `None` if sampling should end.
    pub fn next_round(&mut self, costs: Costs, spent: Spent, undecided: &[OpenCase]) -> Option<Round> {
        let wanted = match self.stopping {
            StoppingRule::AfterRecording => self.recording_round(costs)?,
            StoppingRule::AfterRuns(runs) => self.round_of_fixed_runs(runs, costs, spent, undecided)?,
            StoppingRule::WhenDecided if self.rounds == 0 => self.first_round(costs, spent, undecided),
            StoppingRule::WhenDecided => self.later_round(costs, spent, undecided)?,
        };
        let time_to_first_sample = costs.run + if wanted.fresh_process { costs.process_start } else { Duration::ZERO };
        let is_always_taken = self.rounds == 0 || self.stopping == StoppingRule::AfterRecording;
        let has_unconfirmed_failure = spent.processes == 1 && undecided.iter().any(OpenCase::is_beyond_limit);
        let round = if is_always_taken || self.limits.time_left(spent) > time_to_first_sample {
            wanted
        } else if has_unconfirmed_failure {
            // Without a second process even a clear failure would end undecided, so that process may overrun the time.
            Round::in_fresh_process(spent.runs.max(1), self.limits.usual_end / 4)
        } else {
            return None;
        };
        self.rounds += 1;
        Some(round)
    }

    /// Returns whether sampling ended because its time was up, and not because more of it would not have helped.
    pub fn is_out_of_time(&self, costs: Costs, spent: Spent) -> bool {
        spent.elapsed + costs.process_start + costs.run >= self.limits.end
    }

    /// Returns the fewest runs that give every case an upper bound.
    fn runs_for_all_bounds(&self) -> usize {
        self.runs_for_bounds.iter().copied().max().unwrap_or(0)
    }

    /// Plans the first process, which is long. Later ones can be short, so this one has to show stalls, and what the
    /// model is like once it has run for a while.
    fn first_round(&self, costs: Costs, spent: Spent, undecided: &[OpenCase]) -> Round {
        let runs = if undecided.is_empty() {
            RUNS_FOR_A_REPORT
        } else {
            self.runs_for_all_bounds().max(costs.long_process_runs)
        };
        // A figure that is far too high shows in fewer runs, and a second process must then have time to confirm it. So
        // this round gets only a part of the time, unless the model is so slow that this would give too few runs.
        let time_left = self.limits.time_left(spent);
        let ample_time_for = |runs: usize| costs.run * 2 * runs as u32;
        let deadline = if costs.is_comparison {
            ample_time_for(MIN_RUNS_IN_A_SHORT_PROCESS).max(time_left / 3)
        } else {
            ample_time_for(RUNS_FOR_A_REPORT).max(self.limits.usual_end / 6)
        };
        Round {
            fresh_process: false,
            runs,
            most_runs: costs.max_runs_in_a_process.max(runs),
            fill: MIN_TIME_OF_FIRST_ROUND,
            deadline: deadline.min(time_left),
        }
    }

    /// Plans a round after the first, or returns `None` if no case is left undecided.
    fn later_round(&self, costs: Costs, spent: Spent, undecided: &[OpenCase]) -> Option<Round> {
        let runs_lacking = undecided.iter().map(OpenCase::runs_lacking).max()?;
        let time_left = self.limits.time_left(spent);

        let suits_current_process =
            |case: &OpenCase| case.is(Decision::Rising) || (spent.processes == 1 && case.is(Decision::NeedsRuns));
        if undecided.iter().all(suits_current_process) {
            if undecided.iter().any(|case| case.is(Decision::Rising)) {
                // A trend would start afresh in another process, so this one goes on for as many runs again.
                let runs =
                    runs_lacking.max(spent.runs.min(MAX_FULL_PROCESSES_IN_A_TREND_ROUND * costs.max_runs_in_a_process));
                return Some(Round::in_same_process(runs, self.limits.usual_end.saturating_sub(spent.elapsed)));
            }
            // No process's bias could fail these cases, so they get their runs without the cost of a new process.
            return Some(Round::in_same_process(runs_lacking, time_left));
        }

        let runs_of_long_process = undecided
            .iter()
            .filter(|case| case.is(Decision::NeedsLongProcess) || case.is(Decision::NeedsWholeRuns))
            .filter_map(|case| Some(case.assessment?.long_process_runs.max(case.runs_lacking())))
            .max();
        Some(match runs_of_long_process {
            Some(runs) => Round::in_fresh_process(runs, time_left / 2),
            None => self.short_process(costs, spent, undecided),
        })
    }

    /// Plans a short process, which samples for as long as it took to start, or for twice that without a baseline.
    fn short_process(&self, costs: Costs, spent: Spent, undecided: &[OpenCase]) -> Round {
        let wanted_time = costs.process_start * if costs.is_comparison { 1 } else { 2 };
        // Enough processes for a forecast should fit in the usual time, but each samples for half its start at least.
        let time_that_fits =
            (self.limits.usual_end / MIN_PROCESSES_FOR_A_FORECAST as u32).saturating_sub(costs.process_start);
        let sampling_time = wanted_time.min(time_that_fits.max(costs.process_start / 2));
        // A case such as `first_run` gets one sample from a process, however long that runs.
        let do_runs_help = undecided.iter().any(|case| case.spec.statistic.is_some());

        let may_be_full = spent.runs < MAX_FULL_PROCESSES * costs.max_runs_in_a_process
            || undecided.iter().any(|case| case.runs_lacking() > 0);
        let max_runs = if may_be_full {
            costs.max_runs_in_a_process
        } else {
            costs.max_runs_in_a_process / SMALL_PROCESSES_IN_A_FULL_ONE
        };
        Round {
            fresh_process: true,
            runs: MIN_RUNS_IN_A_SHORT_PROCESS,
            most_runs: max_runs.max(MIN_RUNS_IN_A_SHORT_PROCESS),
            fill: if do_runs_help { sampling_time } else { Duration::ZERO },
            deadline: self.limits.time_left(spent).saturating_sub(costs.process_start),
        }
    }

    /// Plans the next part of a fixed number of runs, which are shared among several processes.
    fn round_of_fixed_runs(
        &self,
        all_runs: usize,
        costs: Costs,
        spent: Spent,
        undecided: &[OpenCase],
    ) -> Option<Round> {
        let time_left = self.limits.time_left(spent);
        let runs_left = all_runs.saturating_sub(spent.runs);
        if runs_left == 0 {
            // A process gives one `first_run`, so such a case may need more processes than the runs were shared among.
            let lacks_processes = undecided.iter().any(|case| case.spec.statistic.is_none() && case.runs_lacking() > 0);
            return lacks_processes.then(|| Round::in_fresh_process(0, time_left));
        }

        let processes =
            (all_runs / FIXED_RUNS_PER_PROCESS).clamp(MIN_PROCESSES_FOR_FIXED_RUNS, MAX_PROCESSES_FOR_FIXED_RUNS);
        if self.rounds == 0 {
            // The first process of a comparison is long, as far as half of the runs allow.
            let runs_to_meet_stalls = if costs.is_comparison { costs.long_process_runs.min(all_runs / 2) } else { 0 };
            return Some(Round::in_same_process(runs_left.div_ceil(processes).max(runs_to_meet_stalls), time_left));
        }

        // The first process takes all the runs if it shows that no case needs a second one.
        let suits_current_process = |case: &OpenCase| case.is(Decision::NeedsRuns) || case.is(Decision::Rising);
        if spent.processes == 1 && undecided.iter().all(suits_current_process) {
            return Some(Round::in_same_process(runs_left, time_left));
        }

        // A new process gets an equal part, or is long if a comparison needs that and enough runs are left.
        let processes_left = processes.saturating_sub(self.rounds).max(1);
        let runs = undecided
            .iter()
            .filter(|case| costs.is_comparison && case.is(Decision::NeedsLongProcess))
            .filter_map(|case| Some(case.assessment?.long_process_runs))
            .filter(|long_runs| *long_runs <= runs_left)
            .fold(runs_left.div_ceil(processes_left), usize::max);
        Some(Round::in_fresh_process(runs, time_left))
    }

    /// Plans one of the equal processes of `--record`. Any two of them together have the runs that a bound needs.
    fn recording_round(&self, costs: Costs) -> Option<Round> {
        let runs = MIN_RUNS_IN_A_RECORDING_PROCESS.max(self.runs_for_all_bounds() / 2);
        (self.rounds < RECORDING_PROCESSES).then(|| Round {
            fresh_process: self.rounds > 0,
            runs,
            most_runs: costs.max_runs_in_a_process.max(runs),
            fill: MIN_TIME_OF_A_RECORDING_PROCESS,
            deadline: self.limits.end / RECORDING_PROCESSES as u32,
        })
    }
}
