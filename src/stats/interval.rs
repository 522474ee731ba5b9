//! An interval for a statistic of positive samples that are correlated within each process, and
//! biased by it. The steps and their symbols are those of "Intervals" in docs/method.md. Errors and
//! widths are in natural logarithms: 0.01 is about 1%.

use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::distributions::{normal_quantile, student_quantile};
use super::{Noise, Statistic, independent, spread};

/// How much further than the median a tail percentile moves when runs are correlated.
const TAIL_SENSITIVITY: f64 = 1.6;
/// The spread between two processes is no evidence of how the next will do.
const PROCESSES_FOR_A_SPREAD: usize = 3;
/// Nor is that among several, if one of them took nearly all the runs.
const EFFECTIVE_PROCESSES_FOR_A_SPREAD: f64 = 2.0;
/// Among this many processes, the highest and the lowest may be odd ones.
const PROCESSES_FOR_AN_ODD_ONE: usize = 8;

/// A side that too few runs leave open is zero or infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub estimate: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Interval {
    /// `risk` is α. No process may be empty.
    pub fn of(processes: &[Vec<f64>], statistic: Statistic, risk: f64, noise: Noise) -> Self {
        // Step 1: the estimate is the statistic of all the runs together.
        let mut pooled = Data::new(processes.concat());
        let estimate = match statistic.probability() {
            Some(probability) => pooled.quantile(probability),
            None => pooled.iter().mean(),
        };
        // Step 2: the width of each side if runs were independent.
        let independent_widths = match noise.once_per_process {
            true => [0.0; 2],
            false => independent::widths(&mut pooled, statistic, estimate, risk, noise.cluster),
        };
        // Step 3: the error that correlation adds.
        let drift = drift_error(&mut pooled, statistic, noise);
        // Step 4: how far the processes disagree.
        let agreement = Agreement::among(processes, statistic, estimate);
        let z = normal_quantile(risk);
        let assumed_bias = noise.process_spread / agreement.effective_processes.sqrt();
        let measured_width = agreement.student_width(risk, noise);

        let [below, above] = independent_widths.map(|independent_width| {
            // Step 5: scatter, drift and assumed bias are independent, so they add in quadrature.
            let assumed_width = independent_width.hypot(z * drift.hypot(assumed_bias));
            // Step 6: processes that disagree by more overrule the assumption.
            let overruling_width = z * drift.hypot(agreement.standard_error);
            let cautious_width = assumed_width.max(overruling_width);
            // Step 7: enough processes that agree replace the assumption.
            let narrower_width = cautious_width.min(measured_width);
            // Step 8: no interval is narrower than that of independent runs.
            narrower_width.max(independent_width)
        });
        Self { estimate, lower: estimate * (-below).exp(), upper: estimate * above.exp() }
    }
}

/// d, in step 3: the standard error that correlated runs have beyond that of independent ones.
fn drift_error(pooled: &mut Data<Vec<f64>>, statistic: Statistic, noise: Noise) -> f64 {
    let runs = pooled.len() as f64;
    let variance = noise.variance_of_mean(runs);
    let beyond_independent = (variance - 1.0 / runs).max(0.0);
    // The runs scatter around their own mean, so they show only this part of the true variance.
    let visible = (1.0 - variance).max(f64::EPSILON);
    let wandering_spread = spread(pooled).min(noise.wandering_spread);
    let in_tail = statistic.probability().is_some_and(|probability| probability > 0.5);
    let sensitivity = if in_tail { TAIL_SENSITIVITY } else { 1.0 };
    wandering_spread * (beyond_independent / visible).sqrt() * sensitivity
}

/// The processes' own results, each weighted by its part of the runs.
struct Agreement {
    runs: f64,
    processes: usize,
    /// k: Kish's effective sample size, which is the number of processes if all are equally long.
    effective_processes: f64,
    /// The part of them that count as they are.
    usual_part: f64,
    /// e: the standard error of the weighted mean of their logarithms. Zero for one process.
    standard_error: f64,
}

impl Agreement {
    fn among(processes: &[Vec<f64>], statistic: Statistic, estimate: f64) -> Self {
        let runs = processes.iter().map(Vec::len).sum::<usize>() as f64;
        let weight = |process: &Vec<f64>| process.len() as f64 / runs;
        let deviations: Vec<f64> = processes.iter().map(|process| (statistic.of(process) / estimate).ln()).collect();
        // An odd process hardly moves the median of them all, so it counts as the next one in does.
        let odd = if statistic == Statistic::P50 { processes.len() / PROCESSES_FOR_AN_ODD_ONE } else { 0 };
        let mut sorted = Data::new(deviations.clone());
        let [low, high] = [1 + odd, processes.len() - odd].map(|rank| sorted.order_statistic(rank));
        let usual_part = 1.0 - 2.0 * odd as f64 / processes.len() as f64;
        // The divisor is Tukey and McLaughlin's, for a variance that is Winsorised so.
        let weighted =
            |(process, deviation): (&Vec<f64>, &f64)| weight(process) * deviation.clamp(low, high) / usual_part;
        let squared_weights: f64 = processes.iter().map(|process| weight(process).powi(2)).sum();
        let squared_deviations: f64 = processes.iter().zip(&deviations).map(|it| weighted(it).powi(2)).sum();
        // The divisor is Bessel's correction, (k − 1) / k.
        let standard_error =
            if processes.len() > 1 { (squared_deviations / (1.0 - squared_weights)).sqrt() } else { 0.0 };
        Self {
            runs,
            processes: processes.len(),
            effective_processes: 1.0 / squared_weights,
            usual_part,
            standard_error,
        }
    }

    /// For step 7: a t-interval over the processes, as in the method of batch means. It is
    /// infinite while they are too few.
    fn student_width(&self, risk: f64, noise: Noise) -> f64 {
        if self.processes < PROCESSES_FOR_A_SPREAD || self.effective_processes < EFFECTIVE_PROCESSES_FOR_A_SPREAD {
            return f64::INFINITY;
        }
        let freedom = self.effective_processes - 1.0;
        // Drift carries over from one process into the next, so e² comes out too small. This is
        // the true variance of the overall mean, over what e² is expected to be.
        let true_variance = noise.variance_of_mean(self.runs);
        let of_one_process = noise.variance_of_mean(self.runs / self.effective_processes);
        let expected_variance = (of_one_process - true_variance) / freedom;
        student_quantile(risk, freedom * self.usual_part)
            * self.standard_error
            * (true_variance / expected_variance).sqrt()
    }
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

    #[test]
    fn the_worked_example_of_the_method_holds() {
        let process = |level: f64| (0..25).map(|run| level * (0.88 + 0.01 * f64::from(run))).collect::<Vec<_>>();
        let bounds = |levels: &[f64]| {
            let processes: Vec<_> = levels.iter().copied().map(process).collect();
            let interval = Interval::of(&processes, Statistic::P50, 0.001, Noise::ABSOLUTE);
            format!("{:.2} to {:.2}", interval.lower, interval.upper)
        };
        assert_eq!(bounds(&[10.0]), "5.71 to 17.50");
        assert_eq!(bounds(&[10.0, 10.2, 9.8, 10.1, 9.9, 10.0]), "9.48 to 10.55");
    }
}
