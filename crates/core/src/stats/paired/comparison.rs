//! Decides whether the candidate keeps to a `slowdown` limit. All the processes together give a first decision. A short
//! process can end before a stall comes, or before the model slows with age, so that decision stands only if the long
//! processes agree with it. Otherwise the long processes decide alone, or the case asks for another long process.

use super::super::assessment::{Assessment, Decision, Interval};
use super::super::risk::AnalysisTerms;
use super::figure::typical_call_without_stalls;
use super::intervals::{Intervals, highest_in_whole_runs, lowest_in_whole_runs};
use super::process::Process;

/// The long processes alone get this fraction of the risk, and all the processes together get the rest.
const RISK_FRACTION_FOR_LONG_PROCESSES: f64 = 0.1;
/// The short processes contradict the long ones if over this fraction of them is on the other side of the limit.
const FRACTION_THAT_CONTRADICTS: f64 = 0.75;

/// A limit on the ratio of the candidate's time to the baseline's, with everything that is needed to judge it.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// The highest ratio that passes, so that a `slowdown` of 3% is 1.03.
    pub limit: f64,
    pub terms: AnalysisTerms,
    /// The standard deviation β that is assumed for a process's bias.
    pub assumed_bias: f64,
    /// Whether the pairs were measured in time slices.
    pub is_sliced: bool,
    /// The number of calls from which a process counts as long.
    pub long_process_calls: usize,
    /// The number of calls that a verdict needs, over all processes. It is more than a long process has only if a
    /// deadline cut the first process short.
    pub calls_for_a_verdict: usize,
}

/// Which figure a comparison's estimate is of, and which processes it came from. The report shows the same ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Basis {
    /// Whether the estimate is of the stream of calls, and not of the typical call.
    pub is_stream: bool,
    /// Processes with fewer calls than this were left out.
    pub least_calls: usize,
}

/// Some of a comparison's processes, with the intervals that they give.
#[derive(Clone, Copy)]
struct Group<'a> {
    processes: &'a [&'a Process],
    intervals: Intervals,
    /// Processes with fewer calls than this are not in the group.
    min_calls: usize,
}

impl Group<'_> {
    /// Returns the same group with the stricter upper bound that allows for the stalls of the long processes.
    fn with_stalls_of(self, long_processes: &[&Process]) -> Self {
        Self { intervals: self.intervals.with_stalls_of(long_processes), ..self }
    }

    /// Returns the estimate of the greater figure.
    fn estimate(&self) -> f64 {
        self.intervals.of_greater_figure().estimate
    }

    /// Returns how many of the processes are each beyond `limit`.
    fn processes_beyond(&self, limit: f64) -> usize {
        self.processes.iter().filter(|process| process.exceeds(limit)).count()
    }
}

impl Comparison {
    /// Judges the processes against the limit, or returns `None` if there are none.
    pub fn judge(&self, processes: &[Process]) -> Option<(Assessment, Basis)> {
        let processes: Vec<&Process> = processes.iter().collect();
        let most_calls = processes.iter().map(|process| process.calls).max()?;
        // In the final analysis, the longest process counts as long even if it was cut short.
        let min_long_calls = if self.terms.is_final_analysis {
            self.long_process_calls.min(most_calls)
        } else {
            self.long_process_calls
        };
        let (long_processes, short_processes): (Vec<&Process>, Vec<&Process>) =
            processes.iter().partition(|process| process.calls >= min_long_calls);

        let all = self.group(&processes, 0, 1.0 - RISK_FRACTION_FOR_LONG_PROCESSES);
        if long_processes.is_empty() {
            return Some(self.assess(Decision::NeedsLongProcess, &all));
        }
        let all_with_stalls = all.with_stalls_of(&long_processes);
        let long = self.group(&long_processes, min_long_calls, RISK_FRACTION_FOR_LONG_PROCESSES);
        let long = long.with_stalls_of(&long_processes);
        let are_long_beyond = long.estimate() > self.limit;

        // All the processes together decide, if the long ones agree with them.
        let decision_of_all = self.decide(&all);
        let do_long_agree = match decision_of_all {
            Decision::Pass => !are_long_beyond && self.decide(&all_with_stalls) == Decision::Pass,
            Decision::Fail => are_long_beyond,
            _ => !self.is_contradicted(&long, &short_processes),
        };
        if do_long_agree {
            return Some(self.assess(decision_of_all, &all));
        }

        // The short processes may have missed something, so the long ones decide alone if they can.
        let decision_of_long = self.decide(&long);
        if decision_of_long.is_final() {
            return Some(self.assess(decision_of_long, &long));
        }

        // Only more long processes can settle the disagreement.
        let (mut assessment, basis) = self.assess(Decision::NeedsLongProcess, &all);
        if decision_of_all.is_final() {
            // The interval of all the processes would look like a verdict, so it is widened to show the doubt.
            assessment.interval.lower = assessment.interval.lower.min(self.interval_to_judge(&long).lower);
            assessment.interval.upper = self.interval_to_judge(&all_with_stalls).upper.max(long.estimate());
        }
        assessment.is_beyond_limit |= are_long_beyond;
        assessment.is_every_process_beyond_limit =
            long_processes.len() > 1 && long.processes_beyond(self.limit) == long_processes.len();
        Some((assessment, basis))
    }

    /// Computes the intervals of `processes`, which each have at least `min_calls`, with a fraction of the case's risk.
    fn group<'a>(&self, processes: &'a [&'a Process], min_calls: usize, risk_fraction: f64) -> Group<'a> {
        let has_short_processes = processes.iter().any(|process| process.calls < self.calls_for_a_verdict);
        let intervals = Intervals::new(processes, self.assumed_bias, has_short_processes, self.terms, risk_fraction);
        Group { processes, intervals, min_calls }
    }

    /// Returns whether the short processes clearly outnumber the long ones, and most of them are on the other side of
    /// the limit.
    fn is_contradicted(&self, long: &Group, short_processes: &[&Process]) -> bool {
        let are_long_beyond = long.estimate() > self.limit;
        let disagreeing =
            short_processes.iter().filter(|process| process.exceeds(self.limit) != are_long_beyond).count();
        short_processes.len() > long.processes.len() + 1
            && disagreeing as f64 > FRACTION_THAT_CONTRADICTS * short_processes.len() as f64
    }

    /// Returns the interval that is held to the limit. It is that of the greater figure, with its bounds widened to
    /// what whole runs could show if the pairs were measured in time slices.
    fn interval_to_judge(&self, group: &Group) -> Interval {
        let interval = group.intervals.of_greater_figure();
        if !self.is_sliced {
            return interval;
        }
        Interval {
            lower: lowest_in_whole_runs(interval.lower),
            upper: highest_in_whole_runs(interval.upper),
            ..interval
        }
    }

    /// Returns what one group of processes decides by itself.
    fn decide(&self, group: &Group) -> Decision {
        let Interval { estimate, lower, upper } = self.interval_to_judge(group);
        let has_enough_calls = self.calls_lacking(group) == 0;
        if upper <= self.limit {
            return if has_enough_calls { Decision::Pass } else { Decision::NeedsRuns };
        }
        // Besides the interval, a failure needs two processes that each show it.
        if lower > self.limit && has_enough_calls && group.processes_beyond(self.limit) >= 2 {
            return Decision::Fail;
        }
        // If only the allowance for time slices puts the estimate over the limit, more sliced pairs cannot decide.
        let passes_without_allowance = upper <= highest_in_whole_runs(self.limit);
        let is_beyond_with_allowance = highest_in_whole_runs(estimate) > self.limit;
        if self.is_sliced && passes_without_allowance && is_beyond_with_allowance {
            Decision::NeedsWholeRuns
        } else {
            Decision::NeedsProcesses
        }
    }

    /// Returns how many more calls a verdict needs. The final analysis settles for the calls that there are.
    fn calls_lacking(&self, group: &Group) -> usize {
        let calls = group.processes.iter().map(|process| process.calls).sum();
        if self.terms.is_final_analysis { 0 } else { self.calls_for_a_verdict.saturating_sub(calls) }
    }

    /// Returns whether the stream's estimate is reported, in place of the typical call's, which is the steadier.
    ///
    /// The stream must be the greater of the two. It is then reported if it alone is beyond the limit, or if its whole
    /// interval lies above the typical call.
    fn reports_stream(&self, group: &Group) -> bool {
        let Intervals { typical, stream } = group.intervals;
        let is_only_stream_beyond = typical.estimate <= self.limit && stream.estimate > self.limit;
        let is_clearly_above_typical = stream.lower > typical_call_without_stalls(group.processes);
        stream.estimate > typical.estimate && (is_only_stream_beyond || is_clearly_above_typical)
    }

    /// Puts a decision together with the figures that are reported for it.
    fn assess(&self, decision: Decision, group: &Group) -> (Assessment, Basis) {
        let Intervals { typical, stream } = group.intervals;
        let is_stream = self.reports_stream(group);
        let estimate = if is_stream { stream.estimate } else { typical.estimate };
        let runs = group.processes.iter().map(|process| process.ratios.len()).sum();
        let assessment = Assessment {
            decision,
            interval: Interval { estimate, ..self.interval_to_judge(group) },
            limit: self.limit,
            runs,
            processes: group.processes.len(),
            long_process_runs: self.long_process_calls,
            runs_needed: runs + self.calls_lacking(group),
            is_beyond_limit: estimate > self.limit,
            is_every_process_beyond_limit: group.processes.iter().all(|process| process.exceeds(self.limit)),
            is_machine_too_busy: false,
            fraction_sampled_if_cut_short: None,
        };
        (assessment, Basis { is_stream, least_calls: group.min_calls })
    }
}
