//! Describes a sequential test before it takes any sample: its confidence, its stopping rule, its time limit and its
//! cases. The caller builds these from a profile and hands them to the sampling loop.

use std::time::Duration;

use super::statistic::Statistic;

/// The rule that ends sampling.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoppingRule {
    /// Sampling ends when every case is decided, or when the time is up.
    WhenDecided,
    /// Sampling ends after this many runs, which the setting `samples` gives.
    AfterRuns(usize),
    /// Sampling ends after a few processes of equal length, whatever they show. `--record` samples in this way, and
    /// takes its headroom from how much those processes differ.
    AfterRecording,
}

/// What the sampling loop must know about one case.
#[derive(Clone, Copy, Debug)]
pub struct CaseSpec {
    /// The statistic that the budget limits. It is `None` if a process gives only one sample, as for `first_run`, so
    /// that more runs in a process do not help.
    pub statistic: Option<Statistic>,
    /// Whether the budget is on the whole model, and not on a layer or an operator.
    pub on_total: bool,
    /// Whether the case may stay undecided without failing the test run, as long as its estimate is within its limit.
    pub optional: bool,
    /// The most runs that a burst beyond this case's limit is assumed to last. It caps the assumed burst length τ, and
    /// is infinite if the limit is not a time.
    pub max_burst_length: f64,
}

/// The settings of one sequential test.
///
/// A profile has up to three such tests, one after another: for its absolute limits, its comparisons and its
/// `load_time`. They share the profile's time and its risk of a wrong failure.
#[derive(Clone, Copy, Debug)]
pub struct SequentialTest {
    /// The profile's `confidence`, such as 0.99.
    pub confidence: f64,
    pub stopping: StoppingRule,
    /// The profile's `max_time`, where `None` stands for "auto".
    pub max_time: Option<Duration>,
    /// The fraction of the profile's time that this test may use.
    pub part_of_time: f64,
    /// The fraction of the profile's risk of a wrong failure that this test may use.
    pub part_of_risk: f64,
}

impl SequentialTest {
    /// Creates a test that has all of a profile's time and risk.
    pub fn new(confidence: f64, stopping: StoppingRule, max_time: Option<Duration>) -> Self {
        Self { confidence, stopping, max_time, part_of_time: 1.0, part_of_risk: 1.0 }
    }
}
