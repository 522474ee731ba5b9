//! An interval for a statistic of positive samples that are correlated within each process, and
//! biased by it. Widths are in natural logarithms: 0.01 is about 1%.

use std::cell::Cell;
use std::thread::LocalKey;

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal, StudentsT};
use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::Statistic;

/// The interquartile range of a normal distribution, in standard deviations.
const NORMAL_QUARTILE_RANGE: f64 = 1.349;
/// How much further than the median a tail percentile moves when runs are correlated.
const TAIL_SENSITIVITY: f64 = 1.6;
/// The spread between two processes is no evidence of how the next will do.
const PROCESSES_FOR_A_SPREAD: usize = 3;

/// The worst that a kind of sample is assumed to suffer from, until processes show otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// Between one run and the next.
    pub correlation: f64,
    /// The standard deviation of a process's bias.
    pub process_spread: f64,
    /// Whether a process gives one sample, all of whose error is then that process's bias.
    pub once_per_process: bool,
    /// How much of the samples' spread can be correlated. Any more is independent scatter.
    pub wandering_spread: f64,
}

impl Noise {
    pub const ABSOLUTE: Self = Self::new(0.95, 0.12);
    pub const CALIBRATED: Self = Self::new(0.8, 0.05);
    pub const FIRST_RUN: Self = Self { once_per_process: true, ..Self::new(0.0, 0.25) };
    pub const SHARE: Self = Self::new(0.5, 0.05);
    pub const PAIRED_TOTAL: Self = Self::new(0.0, 0.006);
    pub const PAIRED_PART: Self = Self::new(0.0, 0.04);

    const fn new(correlation: f64, process_spread: f64) -> Self {
        Self { correlation, process_spread, once_per_process: false, wandering_spread: f64::INFINITY }
    }

    /// The variance of the mean of `runs` successive runs, over the variance of one.
    fn variance_of_mean(self, runs: f64) -> f64 {
        let r = self.correlation;
        ((1.0 + r) / (1.0 - r) - 2.0 * r * (1.0 - r.powf(runs)) / (runs * (1.0 - r).powi(2))) / runs
    }
}

/// A side that too few runs leave open is zero or infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub estimate: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Interval {
    /// Each side is wrong with probability `risk`. No process may be empty.
    pub fn of(processes: &[Vec<f64>], statistic: Statistic, risk: f64, noise: Noise) -> Self {
        let mut pooled = Data::new(processes.concat());
        let runs = pooled.len() as f64;
        let estimate = match statistic.probability() {
            Some(probability) => pooled.quantile(probability),
            None => pooled.iter().mean(),
        };
        let (below, above) = match statistic.probability() {
            _ if noise.once_per_process => (0.0, 0.0),
            Some(probability) => order_statistic_widths(&mut pooled, estimate, probability, risk),
            None => student_widths(&pooled, estimate, risk),
        };

        let weights = || processes.iter().map(|process| process.len() as f64 / runs);
        let concentration: f64 = weights().map(|weight| weight * weight).sum();
        let effective_processes = 1.0 / concentration;
        let deviations = processes.iter().map(|process| (statistic.of(process) / estimate).ln());
        let squares: f64 = weights().zip(deviations).map(|(weight, deviation)| (weight * deviation).powi(2)).sum();
        let seen_error = if processes.len() > 1 { (squares / (1.0 - concentration)).sqrt() } else { 0.0 };

        let spread = spread(&mut pooled).min(noise.wandering_spread);
        let variance = noise.variance_of_mean(runs);
        let in_tail = statistic.probability().is_some_and(|probability| probability > 0.5);
        // Correlated runs also hide their own spread, hence the divisor.
        let wander = spread * ((variance - 1.0 / runs).max(0.0) / (1.0 - variance).max(f64::EPSILON)).sqrt();
        let wander = wander * if in_tail { TAIL_SENSITIVITY } else { 1.0 };
        let assumed = normal_quantile(risk) * wander.hypot(noise.process_spread / effective_processes.sqrt());
        // Processes that differ by more than was assumed overrule the assumption.
        let at_least = normal_quantile(risk) * wander.hypot(seen_error);

        let seen = if processes.len() >= PROCESSES_FOR_A_SPREAD && effective_processes >= 2.0 {
            let between = noise.variance_of_mean(runs / effective_processes) - variance;
            let inflation = (variance * (effective_processes - 1.0) / between).sqrt();
            student_quantile(risk, effective_processes - 1.0) * seen_error * inflation
        } else {
            f64::INFINITY
        };

        let width = |independent: f64| independent.hypot(assumed).max(at_least).min(seen).max(independent);
        Self { estimate, lower: estimate * (-width(below)).exp(), upper: estimate * width(above).exp() }
    }
}

/// The standard deviation of the logarithms, from the quartiles.
pub fn spread(samples: &mut Data<Vec<f64>>) -> f64 {
    (samples.upper_quartile() / samples.lower_quartile()).ln() / NORMAL_QUARTILE_RANGE
}

pub fn normal_quantile(risk: f64) -> f64 {
    -Normal::standard().inverse_cdf(risk)
}

fn student_quantile(risk: f64, freedom: f64) -> f64 {
    thread_local!(static LAST: Cell<Option<([f64; 2], f64)>> = const { Cell::new(None) });
    let compute = || StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |student| -student.inverse_cdf(risk));
    remembered(&LAST, [risk, freedom], compute)
}

/// All the cases of one look ask for the same quantile, which is found by a slow search.
fn remembered<Key: Copy + PartialEq, Value: Copy>(
    last: &'static LocalKey<Cell<Option<(Key, Value)>>>,
    key: Key,
    compute: impl FnOnce() -> Value,
) -> Value {
    let value = last.get().filter(|(known, _)| *known == key).map_or_else(compute, |(_, value)| value);
    last.set(Some((key, value)));
    value
}

/// How far below and above the estimate a percentile can lie if runs are independent, whatever
/// their distribution: the number of runs below it is binomial.
fn order_statistic_widths(samples: &mut Data<Vec<f64>>, estimate: f64, probability: f64, risk: f64) -> (f64, f64) {
    let runs = samples.len();
    thread_local!(static LAST: Cell<Option<([f64; 3], [usize; 2])>> = const { Cell::new(None) });
    let [lowest, highest] = remembered(&LAST, [runs as f64, probability, risk], || {
        let below = Binomial::new(probability, runs as u64).expect("a probability");
        [first_where(runs, |count| below.cdf(count) > risk), first_where(runs, |count| below.sf(count) <= risk) + 1]
    });
    let mut width = |rank: usize| match rank {
        _ if (1..=runs).contains(&rank) => (samples.order_statistic(rank) / estimate).ln().abs(),
        _ => f64::INFINITY,
    };
    (width(lowest), width(highest))
}

/// The least count up to `most` that satisfies `holds`, which must hold from there on.
fn first_where(most: usize, holds: impl Fn(u64) -> bool) -> usize {
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = (low + high) / 2;
        if holds(middle as u64) { high = middle } else { low = middle + 1 }
    }
    low
}

fn student_widths(samples: &Data<Vec<f64>>, mean: f64, risk: f64) -> (f64, f64) {
    let runs = samples.len();
    if runs < 2 {
        return (f64::INFINITY, f64::INFINITY);
    }
    let width = student_quantile(risk, runs as f64 - 1.0) * samples.iter().std_dev() / (mean * (runs as f64).sqrt());
    (width, if runs < Statistic::Mean.runs_needed(risk) { f64::INFINITY } else { width })
}

#[cfg(test)]
mod tests {
    use super::*;

    const INDEPENDENT: Noise = Noise::new(0.0, 0.0);

    fn ramp(runs: usize) -> Vec<Vec<f64>> {
        vec![(1..=runs).map(|run| run as f64).collect()]
    }

    #[test]
    fn independent_runs_give_the_textbook_ranks() {
        let interval = Interval::of(&ramp(100), Statistic::P50, 0.025, INDEPENDENT);
        assert_eq!([interval.lower.round(), interval.estimate, interval.upper.round()], [40.0, 50.5, 61.0]);
    }

    #[test]
    fn the_upper_bound_appears_with_the_runs_needed() {
        for statistic in Statistic::ALL {
            let needed = statistic.runs_needed(0.001);
            assert!(Interval::of(&ramp(needed - 1), statistic, 0.001, Noise::ABSOLUTE).upper.is_infinite());
            assert!(Interval::of(&ramp(needed), statistic, 0.001, Noise::ABSOLUTE).upper.is_finite());
        }
    }

    #[test]
    fn only_agreeing_processes_narrow_the_interval() {
        let upper = |levels: &[f64]| {
            let processes: Vec<Vec<f64>> = levels.iter().map(|level| vec![*level; 4000 / levels.len()]).collect();
            Interval::of(&processes, Statistic::P50, 0.001, Noise::ABSOLUTE).upper
        };
        assert!(upper(&[100.0]) > 140.0);
        assert!(upper(&[100.0, 101.0, 99.0, 100.0, 100.0, 101.0]) < 103.0);
        assert!(upper(&[100.0, 150.0, 70.0, 100.0, 100.0, 130.0]) > 130.0);
    }
}
