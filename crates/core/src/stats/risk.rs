//! Shares a profile's risk among its cases. The risk is the probability of a wrong verdict that the profile allows,
//! which is 1 − `confidence`. Each case gets one risk for each end of its confidence interval, as "Risk" in
//! `docs/internals/statistics.md` describes.

use super::bursts::risk_of_missing_a_burst;
use super::design::{CaseSpec, SequentialTest, StoppingRule};
use super::statistic::Statistic;

/// Recording decides nothing. This risk only sets how many runs it takes to place its percentiles.
const RISK_WHEN_RECORDING: f64 = 0.04;

/// The terms on which one analysis judges one case. The two risks hold for all the interim analyses together.
#[derive(Clone, Copy, Debug)]
pub struct AnalysisTerms {
    /// The allowed probability that the upper bound is too low, which could pass the case wrongly.
    pub risk_of_wrong_pass: f64,
    /// The allowed probability that the lower bound is too high, which could fail the case wrongly.
    pub risk_of_wrong_failure: f64,
    /// Whether this is the final analysis. A rule that would wait for more samples must then use those that there are.
    pub is_final_analysis: bool,
}

impl SequentialTest {
    /// Returns the number of runs below which no limit on `statistic` can pass, where `cluster_size` successive runs
    /// count as one independent run.
    pub fn fewest_runs_to_pass(&self, statistic: Statistic, cluster_size: f64) -> usize {
        statistic.runs_needed(risk_of_missing_a_burst(1.0 - self.confidence), cluster_size)
    }
}

/// Returns the terms of each case's interim analyses.
///
/// A test run is wrongly green only if the one case that should fail passes, so every case has the whole risk of a
/// wrong pass. Any case can turn a test run wrongly red, so the cases share that risk, by Bonferroni's inequality.
pub(super) fn share_risk(design: &SequentialTest, cases: &[CaseSpec]) -> Vec<AnalysisTerms> {
    let risk =
        if design.stopping == StoppingRule::AfterRecording { RISK_WHEN_RECORDING } else { 1.0 - design.confidence };
    let cases_on_total = cases.iter().filter(|case| case.on_total).count();
    let cases_on_parts = cases.len() - cases_on_total;
    // The cases on the total keep half of the risk, so that budgets on more layers do not widen their intervals.
    let groups = if cases_on_total > 0 && cases_on_parts > 0 { 2 } else { 1 };
    let terms_of = |case: &CaseSpec| {
        let cases_in_group = if case.on_total { cases_on_total } else { cases_on_parts };
        let risk_of_failing = design.part_of_risk * risk / (groups * cases_in_group) as f64;
        AnalysisTerms { risk_of_wrong_pass: risk, risk_of_wrong_failure: risk_of_failing, is_final_analysis: false }
    };
    cases.iter().map(terms_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cases_share_the_risk_of_failing_and_not_that_of_passing() {
        let total = CaseSpec { statistic: None, on_total: true, optional: false, max_burst_length: 1.0 };
        let layer = CaseSpec { on_total: false, ..total };
        let terms =
            share_risk(&SequentialTest::new(0.94, StoppingRule::WhenDecided, None), &[total, layer, layer, layer]);
        let in_percent = |risk: fn(&AnalysisTerms) -> f64| {
            terms.iter().map(|terms| (100.0 * risk(terms)).round()).collect::<Vec<_>>()
        };
        assert_eq!(in_percent(|terms| terms.risk_of_wrong_pass), [6.0; 4]);
        assert_eq!(in_percent(|terms| terms.risk_of_wrong_failure), [3.0, 1.0, 1.0, 1.0]);
    }
}
