//! Defines what the judging of an absolute limit starts from: the limit with the assumptions about its noise, and the
//! samples with their point estimates. The other files of this folder compute an interval and a decision from these.

use super::super::confidence_sequence::normal_critical_value;
use super::super::noise::Noise;
use super::super::risk::AnalysisTerms;
use super::super::statistic::Statistic;

/// An upper limit on one statistic, with everything that is needed to judge samples against it.
#[derive(Clone, Copy, Debug)]
pub struct AbsoluteLimit {
    pub statistic: Statistic,
    /// The highest value that passes, in the unit of the samples.
    pub limit: f64,
    pub terms: AnalysisTerms,
    pub noise: Noise,
    /// The number τ of successive samples that a burst is assumed to last.
    pub assumed_burst_length: f64,
}

impl AbsoluteLimit {
    /// Returns exp(zβ), the factor by which the assumed bias can move the estimate of a single process.
    pub(super) fn bias_factor(&self) -> f64 {
        (normal_critical_value(1.0, self.terms.risk_of_wrong_pass) * self.noise.assumed_bias).exp()
    }
}

/// The runs of one case, with the statistic computed from them.
pub struct Runs<'a> {
    /// The runs of each process, in the order in which they were made.
    pub by_process: &'a [Vec<f64>],
    /// The runs of all the processes, one process after another.
    pub pooled: Vec<f64>,
    /// The statistic of all the runs together.
    pub estimate: f64,
    /// The statistic of each process's own runs.
    pub process_estimates: Vec<f64>,
}

impl<'a> Runs<'a> {
    pub fn new(statistic: Statistic, by_process: &'a [Vec<f64>]) -> Self {
        let pooled = by_process.concat();
        let estimate = statistic.of(&pooled);
        let process_estimates = by_process.iter().map(|runs| statistic.of(runs)).collect();
        Self { by_process, pooled, estimate, process_estimates }
    }

    /// Returns whether every process's own estimate is above `bound`.
    pub fn is_every_process_above(&self, bound: f64) -> bool {
        self.process_estimates.iter().all(|estimate| *estimate > bound)
    }
}
