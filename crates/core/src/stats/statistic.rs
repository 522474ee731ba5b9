//! The statistics that a latency budget can name.

use statrs::statistics::{Data, OrderStatistics, Statistics};

/// Fewer runs than this say too little about the rare slow ones that move a mean.
const RUNS_FOR_A_MEAN: f64 = 40.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Statistic {
    P50,
    P90,
    P95,
    P99,
    P99_9,
    Mean,
}

impl Statistic {
    pub const ALL: [Self; 6] = [Self::P50, Self::P90, Self::P95, Self::P99, Self::P99_9, Self::Mean];

    pub fn name(self) -> &'static str {
        ["p50", "p90", "p95", "p99", "p99_9", "mean"][self as usize]
    }

    /// The part of the runs that lie below it, or `None` for the mean.
    pub fn probability(self) -> Option<f64> {
        [0.5, 0.9, 0.95, 0.99, 0.999].get(self as usize).copied()
    }

    pub fn of(self, samples: &[f64]) -> f64 {
        match self.probability() {
            Some(probability) => Data::new(samples.to_vec()).quantile(probability),
            None => samples.mean(),
        }
    }

    /// The fewest runs that give an upper bound which is wrong with probability `risk`, where `cluster` successive
    /// runs count as one.
    pub fn runs_needed(self, risk: f64, cluster: f64) -> usize {
        let independent = self.probability().map_or(RUNS_FOR_A_MEAN, |it| (risk.ln() / it.ln()).ceil());
        (independent * cluster).ceil() as usize
    }
}

pub fn median(samples: &[f64]) -> f64 {
    Statistic::P50.of(samples)
}
