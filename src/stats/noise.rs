//! What is assumed of each kind of sample: the table under "Assumed noise" in docs/method.md.

use statrs::statistics::{Data, OrderStatistics};

/// The interquartile range of a normal distribution, in standard deviations.
const NORMAL_QUARTILE_RANGE: f64 = 1.349;

/// The worst that a kind of sample is assumed to suffer from, until processes show otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// ρ, between the logarithms of one run and the next.
    pub correlation: f64,
    /// β, the standard deviation of the logarithm of a process's bias.
    pub process_spread: f64,
    /// Whether a process gives one sample, all of whose error is then that process's bias.
    pub once_per_process: bool,
    /// Whether it follows the machine's speed, whose moods can outlast several processes.
    pub has_moods: bool,
    /// How much of the samples' spread can be correlated. Any more is independent scatter.
    pub wandering_spread: f64,
    /// The successive runs that say no more than one, as those of a generation may.
    pub cluster: f64,
}

impl Noise {
    pub const ABSOLUTE: Self = Self { has_moods: true, ..Self::new(0.95, 0.12) };
    pub const CALIBRATED: Self = Self::new(0.8, 0.05);
    pub const FIRST_RUN: Self = Self { once_per_process: true, ..Self::new(0.0, 0.25) };
    pub const SHARE: Self = Self::new(0.5, 0.05);
    /// Where the memory of each side happens to lie biases a whole process.
    pub const PAIRED: Self = Self::new(0.0, 0.04);
    /// For totals whose tensors lie elsewhere in every run.
    pub const PAIRED_AND_MOVED: Self = Self::new(0.0, 0.008);

    pub(super) const fn new(correlation: f64, process_spread: f64) -> Self {
        Self {
            correlation,
            process_spread,
            once_per_process: false,
            has_moods: false,
            wandering_spread: f64::INFINITY,
            cluster: 1.0,
        }
    }

    /// v(n): the variance of the mean of `runs` successive runs, over the variance of one. It is
    /// the sum of ρ^|i − j| over all pairs of runs, divided by n², in closed form.
    pub(super) fn variance_of_mean(self, runs: f64) -> f64 {
        let rho = self.correlation;
        let of_an_endless_series = (1.0 + rho) / (1.0 - rho);
        let lost_at_the_ends = 2.0 * rho * (1.0 - rho.powf(runs)) / (runs * (1.0 - rho).powi(2));
        (of_an_endless_series - lost_at_the_ends) / runs
    }
}

/// s: the standard deviation of the logarithms, from the quartiles.
pub fn spread(samples: &mut Data<Vec<f64>>) -> f64 {
    (samples.upper_quartile() / samples.lower_quartile()).ln() / NORMAL_QUARTILE_RANGE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closed_form_is_the_sum_over_all_pairs() {
        for (noise, runs) in [(Noise::ABSOLUTE, 24), (Noise::SHARE, 3), (Noise::PAIRED, 10)] {
            let pairs = (0..runs).flat_map(|i: i32| (0..runs).map(move |j| noise.correlation.powi((i - j).abs())));
            let by_definition = pairs.sum::<f64>() / f64::from(runs * runs);
            assert!((noise.variance_of_mean(runs.into()) - by_definition).abs() < 1e-12);
        }
    }
}
