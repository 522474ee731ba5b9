//! Defines the statistics that a latency budget can name, which are five percentiles and the mean. It computes them
//! from samples, and says how many runs each needs before it can have an upper confidence bound.

use statrs::statistics::{Data, OrderStatistics};

/// Fewer independent runs than this say too little about the rare slow ones that move a mean.
const MIN_RUNS_FOR_A_MEAN: f64 = 40.0;

/// A summary of many runs in one number.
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

    /// Returns the key that names the statistic in `profiles.toml`.
    pub fn name(self) -> &'static str {
        match self {
            Self::P50 => "p50",
            Self::P90 => "p90",
            Self::P95 => "p95",
            Self::P99 => "p99",
            Self::P99_9 => "p99_9",
            Self::Mean => "mean",
        }
    }

    /// Returns the fraction of the runs that lie below a percentile, or `None` for the mean.
    pub fn probability(self) -> Option<f64> {
        match self {
            Self::P50 => Some(0.5),
            Self::P90 => Some(0.9),
            Self::P95 => Some(0.95),
            Self::P99 => Some(0.99),
            Self::P99_9 => Some(0.999),
            Self::Mean => None,
        }
    }

    /// Computes the statistic of `samples`, which need not be sorted.
    pub fn of(self, samples: &[f64]) -> f64 {
        match self.probability() {
            Some(probability) => Data::new(samples.to_vec()).quantile(probability),
            None => samples.iter().sum::<f64>() / samples.len() as f64,
        }
    }

    /// Returns the fewest runs that give an upper bound which is too low with probability `risk`, where `cluster_size`
    /// successive runs count as one independent run.
    ///
    /// All of n independent runs fall below the percentile p with probability pⁿ. So the slowest of them is such a
    /// bound once n reaches ln(risk) / ln(p).
    pub fn runs_needed(self, risk: f64, cluster_size: f64) -> usize {
        let independent_runs = match self.probability() {
            Some(probability) => (risk.ln() / probability.ln()).ceil(),
            None => MIN_RUNS_FOR_A_MEAN,
        };
        (independent_runs * cluster_size).ceil() as usize
    }
}

/// Returns the median of `samples`, which need not be sorted.
pub fn median(samples: &[f64]) -> f64 {
    Statistic::P50.of(samples)
}
