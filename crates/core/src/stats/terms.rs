//! How a profile's `confidence` is shared among its cases: "Risk" in docs/verdicts.md.

use std::time::Duration;

use super::Statistic;

/// A survey decides nothing, and only needs runs enough to place its percentiles.
const SURVEY_RISK: f64 = 0.04;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stopping {
    /// When every case is decided, or the time is up.
    WhenDecided,
    /// After this many runs.
    AfterRuns(usize),
    /// After a few equal processes, whatever they show. Recording takes its headroom from them.
    AfterSurvey,
}

/// What the loop must know of a case.
#[derive(Clone, Copy, Debug)]
pub struct Question {
    /// `None` where a process gives one sample, so that no number of runs helps.
    pub statistic: Option<Statistic>,
    pub on_total: bool,
    /// Whether it may stay undecided without failing the run, unless it looks bad.
    pub optional: bool,
    /// τ: the runs that a burst across its limit is assumed to last, if the limit makes that fewer than usual.
    pub longest_burst: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Design {
    pub confidence: f64,
    pub stopping: Stopping,
    /// `None` is "auto".
    pub max_time: Option<Duration>,
    /// A profile's limits of its own, its comparisons and its `load_time` are sampled one after another.
    /// These are the parts of the profile's time, and of its risk of failing, that this sampling has.
    pub part_of_time: f64,
    pub part_of_risk: f64,
}

/// On which one case is judged. The risks hold over all the looks at the growing samples together.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// The probability that the upper bound is too low.
    pub risk_of_passing: f64,
    /// The probability that the lower bound is too high.
    pub risk_of_failing: f64,
    /// Whether sampling is over, so that what only waits for more of it must settle for what there is.
    pub is_last: bool,
}

impl Design {
    /// With all of a profile's time and risk.
    pub fn new(confidence: f64, stopping: Stopping, max_time: Option<Duration>) -> Self {
        Self { confidence, stopping, max_time, part_of_time: 1.0, part_of_risk: 1.0 }
    }

    /// With fewer runs than this, no limit on `statistic` can pass. `cluster` of them make one sample.
    pub fn fewest_runs_to_pass(&self, statistic: super::Statistic, cluster: f64) -> usize {
        statistic.runs_needed(super::bursts::OF_THE_RISK * (1.0 - self.confidence), cluster)
    }

    /// A run is wrongly green only if the guilty case passes, so each case has all of that risk. Any case can turn it
    /// red, so they share that risk, by Bonferroni's inequality.
    pub(super) fn terms(&self, questions: &[Question]) -> Vec<Terms> {
        let on_total = questions.iter().filter(|question| question.on_total).count();
        let on_parts = questions.len() - on_total;
        // The total keeps half to itself, so that budgeting more layers does not blunt it.
        let groups = if on_total > 0 && on_parts > 0 { 2 } else { 1 };
        let risk = if self.stopping == Stopping::AfterSurvey { SURVEY_RISK } else { 1.0 - self.confidence };
        let terms = |question: &Question| {
            let shares = groups * if question.on_total { on_total } else { on_parts };
            Terms { risk_of_passing: risk, risk_of_failing: self.part_of_risk * risk / shares as f64, is_last: false }
        };
        questions.iter().map(terms).collect()
    }
}

#[test]
fn the_cases_share_the_risk_of_failing_and_not_that_of_passing() {
    let question = |on_total| Question { statistic: None, on_total, optional: false, longest_burst: 1.0 };
    let terms = Design::new(0.94, Stopping::WhenDecided, None).terms(&[true, false, false, false].map(question));
    let in_percent = |it: &Terms| [it.risk_of_passing, it.risk_of_failing].map(|risk| (100.0 * risk).round());
    assert_eq!(terms.iter().map(in_percent).collect::<Vec<_>>(), [[6.0, 3.0], [6.0, 1.0], [6.0, 1.0], [6.0, 1.0]]);
}
