//! Decides whether samples keep to an absolute limit. It builds the confidence interval from the widest of three
//! widths, and compares that interval with the limit. If that gives no verdict, it says whether more runs, more
//! processes or another long process would help.

use super::super::assessment::{Assessment, Decision, Interval};
use super::burst_widths::BurstAnalysis;
use super::check::{AbsoluteLimit, Runs};
use super::widths::{between_processes, for_machine_drift};

impl AbsoluteLimit {
    /// Judges the runs of each process against the limit, or returns `None` if there are no processes. Every process
    /// must have at least one run.
    pub fn judge(&self, processes: &[Vec<f64>]) -> Option<Assessment> {
        let longest_process = processes.iter().map(Vec::len).max()?;
        let runs = Runs::new(self.statistic, processes);
        let bursts = BurstAnalysis { check: self, runs: &runs };

        let for_bursts = bursts.widths();
        let widths =
            for_bursts.widest(between_processes(self, &runs, for_bursts)).widest(for_machine_drift(self, &runs));
        let estimate = runs.estimate;
        let interval =
            Interval { estimate, lower: estimate / widths.below.exp(), upper: estimate * widths.above.exp() };

        let runs_needed = bursts.runs_needed();
        Some(Assessment {
            decision: self.decide(interval, &runs, runs_needed),
            interval,
            limit: self.limit,
            runs: runs.pooled.len(),
            processes: processes.len(),
            long_process_runs: longest_process,
            runs_needed,
            is_beyond_limit: estimate > self.limit,
            is_every_process_beyond_limit: runs.is_every_process_above(self.limit),
            is_machine_too_busy: false,
            fraction_sampled_if_cut_short: bursts.fraction_sampled_if_cut_short(),
        })
    }

    fn decide(&self, interval: Interval, runs: &Runs, runs_needed: usize) -> Decision {
        if interval.lower > self.limit {
            return if is_failure_confirmed(runs, self.limit) { Decision::Fail } else { Decision::NeedsLongProcess };
        }

        // A model may be slow only once its process has run for a while, so short processes never outvote long ones.
        // Bias may explain long processes that are a little over the limit. But before a pass, and while sampling can
        // go on, another long process has to show that.
        let would_pass = interval.upper <= self.limit;
        let can_sample_more = !self.terms.is_final_analysis;
        let limit_with_bias = self.limit * self.bias_factor();
        let limit_for_long_processes = if would_pass && can_sample_more { self.limit } else { limit_with_bias };
        if may_be_slow_with_age(runs, limit_for_long_processes) {
            return Decision::NeedsLongProcess;
        }
        if would_pass {
            return Decision::Pass;
        }

        // The interval contains the limit, and what remains is to say which samples would narrow it.
        let is_within_despite_bias = interval.estimate * self.bias_factor() < self.limit;
        if self.noise.once_per_process {
            Decision::NeedsProcesses
        } else if is_within_despite_bias && runs.pooled.len() < runs_needed {
            Decision::NeedsRuns
        } else if runs.is_every_process_above(limit_with_bias) && can_sample_more {
            Decision::NeedsLongProcess
        } else {
            Decision::NeedsProcesses
        }
    }
}

/// Returns whether at least two processes are each beyond `limit`, and the latest process is one of them.
fn is_failure_confirmed(runs: &Runs, limit: f64) -> bool {
    let processes_beyond = runs.process_estimates.iter().filter(|estimate| **estimate > limit).count();
    let is_latest_beyond = runs.process_estimates.last().is_some_and(|estimate| *estimate > limit);
    processes_beyond >= 2 && is_latest_beyond
}

/// Returns whether the long processes are all above `bound`, while there are also short ones that could hide that. A
/// process counts as long here if it has over half the runs of the longest.
fn may_be_slow_with_age(runs: &Runs, bound: f64) -> bool {
    let longest = runs.by_process.iter().map(Vec::len).max().unwrap_or(0);
    let is_long = |process: &[f64]| 2 * process.len() > longest;
    let has_short_processes = runs.by_process.iter().any(|process| !is_long(process));
    let mut long_processes =
        runs.by_process.iter().zip(&runs.process_estimates).filter(|(process, _)| is_long(process));
    has_short_processes && long_processes.all(|(_, estimate)| *estimate > bound)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::super::super::{AnalysisTerms, Noise, Statistic};
    use super::*;

    const TERMS: AnalysisTerms =
        AnalysisTerms { risk_of_wrong_pass: 0.02, risk_of_wrong_failure: 0.02, is_final_analysis: false };
    const CHECK: AbsoluteLimit = AbsoluteLimit {
        statistic: Statistic::P50,
        limit: 100.0,
        terms: TERMS,
        noise: Noise::ABSOLUTE,
        assumed_burst_length: 1.0,
    };

    /// Judges one process for each of the `levels`, all of whose runs take exactly that level.
    fn assess(check: AbsoluteLimit, levels: &[f64], runs: usize) -> Assessment {
        check.judge(&levels.iter().map(|level| vec![*level; runs]).collect::<Vec<_>>()).unwrap()
    }

    fn decide(levels: &[f64], runs: usize) -> Decision {
        assess(CHECK, levels, runs).decision
    }

    #[test]
    fn a_clear_pass_needs_one_process_and_a_close_one_more() {
        assert_eq!(decide(&[30.0], 20), Decision::Pass);
        assert_eq!(decide(&[30.0], 3), Decision::NeedsRuns);
        assert_eq!(decide(&[95.0], 2000), Decision::NeedsProcesses);
        assert_eq!([decide(&[95.0; 11], 20), decide(&[95.0; 12], 20)], [Decision::NeedsProcesses, Decision::Pass]);
    }

    #[test]
    fn a_value_equal_to_its_limit_passes() {
        assert_eq!(decide(&[100.0; 12], 20), Decision::Pass);
    }

    #[test]
    fn a_failure_stands_only_when_a_fresh_process_agrees() {
        assert_eq!(decide(&[1000.0], 2000), Decision::NeedsLongProcess);
        assert_eq!(decide(&[1000.0, 1000.0], 20), Decision::Fail);
        assert!(!decide(&[1000.0, 50.0], 20).is_final());
    }

    #[test]
    fn a_verdict_waits_for_bursts_and_at_the_end_says_which_it_has_ruled_out() {
        let check = AbsoluteLimit { assumed_burst_length: 20.0, ..CHECK };
        let decide = |levels: &[f64], runs| assess(check, levels, runs).decision;
        assert_eq!([decide(&[1.0], 209), decide(&[1.0], 210)], [Decision::NeedsRuns, Decision::Pass]);
        assert_eq!([decide(&[1e4; 2], 104), decide(&[1e4; 2], 105)], [Decision::NeedsLongProcess, Decision::Fail]);
        let last =
            assess(AbsoluteLimit { terms: AnalysisTerms { is_final_analysis: true, ..TERMS }, ..check }, &[1.0], 105);
        assert_eq!(
            (last.decision, (100.0 * last.fraction_sampled_if_cut_short.unwrap()).round()),
            (Decision::Pass, 50.0)
        );
    }

    #[test]
    fn at_the_end_a_stall_across_the_limit_holds_up_no_verdict_and_a_burst_does() {
        let check = AbsoluteLimit {
            assumed_burst_length: 100.0,
            terms: AnalysisTerms { is_final_analysis: true, ..TERMS },
            ..CHECK
        };
        let decide = |usual, odd, runs, burst: Range<usize>| {
            let first = (0..runs).map(|run| if burst.contains(&run) { odd } else { usual }).collect();
            check.judge(&[first, vec![usual; 4]]).unwrap().decision
        };
        for runs in [20, 100, 750, 1100] {
            for lone in [0..1, 10..12] {
                assert_eq!(decide(1.0, 1e4, runs, lone.clone()), Decision::Pass, "{runs}");
                assert_eq!(decide(1e4, 1.0, runs, lone), Decision::Fail, "{runs}");
            }
        }
        assert!(!decide(1.0, 1e4, 750, 300..303).is_final());
    }

    #[test]
    fn a_rising_model_passes_only_at_the_end_and_if_its_latest_runs_do() {
        let decide = |growth, is_last| assess(CHECK, &[30.0], 20).with_growth(Some(growth), is_last).decision;
        assert_eq!(
            [decide(1.5, false), decide(1.5, true), decide(3.0, true)],
            [Decision::Rising, Decision::Pass, Decision::Rising]
        );
    }
}
