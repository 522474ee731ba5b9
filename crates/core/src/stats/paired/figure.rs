//! Estimates the two figures that a `slowdown` limits, and the half-width of each one's confidence sequence. The
//! typical call catches a model that is always a little slower, and the stream of calls catches one that stalls now and
//! then. Each figure is reduced to an estimate and the deviations from it, so that one calculation gives the width of
//! both. Deviations and widths are relative, so that 0.01 is about 1%.

use statrs::statistics::Statistics;

use super::super::confidence_sequence::{ProcessSpread, normal_critical_value, t_half_width};
use super::super::statistic::median;
use super::process::{Pair, Process};

/// For normal samples, the standard error of a median is this many times that of a mean.
const STANDARD_ERROR_OF_A_MEDIAN: f64 = 1.25;
/// The method of batch means cuts the longest process into this many batches.
const BATCHES: usize = 12;
/// The runs have bursts if the batches vary over this many times as much as independent runs would make them.
const VARIANCE_RATIO_THAT_SHOWS_BURSTS: f64 = 2.0;
/// A burst that outlasts its batch hides a part of the variance, so with bursts the variance is multiplied by this.
const VARIANCE_FACTOR_FOR_BURSTS: f64 = 8.0;

/// One ratio of the candidate's time to the baseline's, with the scatter of the samples around it.
pub struct Figure {
    /// The estimate θ of the ratio, so that 3% slower is 1.03.
    pub estimate: f64,
    /// Each process's deviation from the estimate.
    process_deviations: Vec<f64>,
    /// For each process, each pair's deviation from that process's own estimate.
    pair_deviations: Vec<Vec<f64>>,
}

/// An estimate of the variance of one pair's deviation.
struct Variance {
    value: f64,
    degrees_of_freedom: f64,
}

/// Returns the median of the processes' median ratios, to tell the typical call from stalls in what is reported.
///
/// A short process has so few pairs that stalls can fill half of them, and then its median is many times too high. That
/// raises the estimate of [`Figure::typical`], whose interval widens to allow for it. It does not move this figure.
pub fn typical_call_without_stalls(processes: &[&Process]) -> f64 {
    median(&processes.iter().map(|process| process.median_ratio()).collect::<Vec<f64>>())
}

impl Figure {
    /// Estimates the ratio of the typical call, as the geometric mean of the processes' median ratios.
    pub fn typical(processes: &[&Process]) -> Self {
        let medians: Vec<f64> = processes.iter().map(|process| process.median_ratio()).collect();
        let estimate = medians.iter().geometric_mean();
        // These deviations are scaled up, so that the standard error of their mean is that of the median.
        let deviations_of_pairs = |(process, median): (&&Process, &f64)| {
            process.ratios.iter().map(|ratio| STANDARD_ERROR_OF_A_MEDIAN * (ratio / median).ln()).collect()
        };
        Self {
            estimate,
            process_deviations: medians.iter().map(|median| (median / estimate).ln()).collect(),
            pair_deviations: processes.iter().zip(&medians).map(deviations_of_pairs).collect(),
        }
    }

    /// Estimates the ratio of the stream of calls, as the candidate's mean time divided by the baseline's.
    ///
    /// The deviations are those of a ratio estimator, by the delta method: the times c and b deviate from the ratio θ
    /// by (c − θ b) / mean(c).
    pub fn stream(processes: &[&Process]) -> Self {
        let means: Vec<Pair> = processes.iter().map(|process| process.mean_times()).collect();
        let candidate_mean = means.iter().map(|mean| mean.candidate).mean();
        let baseline_mean = means.iter().map(|mean| mean.baseline).mean();
        let estimate = candidate_mean / baseline_mean;
        let deviation = |times: &Pair, ratio: f64| (times.candidate - ratio * times.baseline) / candidate_mean;
        let deviations_of_pairs = |(process, mean): (&&Process, &Pair)| {
            process.pairs.iter().map(|pair| deviation(pair, mean.candidate / mean.baseline)).collect()
        };
        Self {
            estimate,
            process_deviations: means.iter().map(|mean| deviation(mean, estimate)).collect(),
            pair_deviations: processes.iter().zip(&means).map(deviations_of_pairs).collect(),
        }
    }

    /// Returns the half-width w of the confidence sequence, for an end of the interval that has `risk`.
    ///
    /// Several short processes can all fall in one burst, and then agree too well. So if there are any, the width is at
    /// least what the noise of the runs alone would give.
    pub(super) fn half_width(&self, assumed_bias: f64, has_short_processes: bool, risk: f64) -> f64 {
        let processes = self.process_deviations.len() as f64;
        let measured = if processes > 1.0 { self.process_deviations.iter().std_dev() } else { 0.0 };
        let spread = ProcessSpread { processes, measured, assumed: assumed_bias };

        let variance = self.variance_of_a_pair();
        let error_of_runs = self.standard_error_of_runs(variance.value);
        let width_of_runs = |risk| t_half_width(variance.degrees_of_freedom + 1.0, error_of_runs, risk);

        let min_width = if has_short_processes { normal_critical_value(processes, risk) * error_of_runs } else { 0.0 };
        spread.half_width(risk, width_of_runs).max(min_width)
    }

    /// Returns the standard error e that the estimate would have if the processes had no bias. The estimate is a mean
    /// over the processes, each of which is a mean over its own pairs.
    fn standard_error_of_runs(&self, variance_of_a_pair: f64) -> f64 {
        let variances_of_processes = self.pair_deviations.iter().map(|pairs| variance_of_a_pair / pairs.len() as f64);
        (variances_of_processes.mean() / self.pair_deviations.len() as f64).sqrt()
    }

    /// Estimates the variance that one pair contributes. Runs can be slow in bursts, so successive pairs are not
    /// independent, and this uses the method of batch means.
    fn variance_of_a_pair(&self) -> Variance {
        let batch_size = self.pair_deviations.iter().map(|pairs| pairs.len() / BATCHES).fold(1, usize::max);
        let in_batches = self.variance_from_batches(batch_size);
        let if_independent = self.variance_from_batches(1);
        if in_batches.value > VARIANCE_RATIO_THAT_SHOWS_BURSTS * if_independent.value {
            Variance { value: VARIANCE_FACTOR_FOR_BURSTS * in_batches.value, ..in_batches }
        } else {
            in_batches
        }
    }

    /// Estimates the variance of one pair from batches of `batch_size` successive pairs. It pools the processes that
    /// have at least two such batches.
    fn variance_from_batches(&self, batch_size: usize) -> Variance {
        let batches_by_process = || {
            self.pair_deviations.iter().map(|pairs| pairs.chunks_exact(batch_size)).filter(|batches| batches.len() > 1)
        };
        let degrees_of_freedom: f64 = batches_by_process().map(|batches| batches.len() as f64 - 1.0).sum();
        let square_for_one_pair = |batch: &[f64]| batch.iter().sum::<f64>().powi(2) / batch_size as f64;
        let sum_of_squares: f64 = batches_by_process().flatten().map(square_for_one_pair).sum();
        Variance { value: sum_of_squares / degrees_of_freedom.max(1.0), degrees_of_freedom }
    }

    /// Returns the fraction by which the estimate would rise if each process had its worst stall once more. A stall
    /// that comes at regular intervals can be no more frequent than that.
    pub(super) fn effect_of_one_more_stall(&self) -> f64 {
        let effect_in_process = |deviations: &Vec<f64>| {
            let worst_of_candidate = Statistics::max(deviations);
            // This one is negative. It is counted too, so that noise which both sides have adds nothing on average.
            let worst_of_baseline = Statistics::min(deviations);
            (worst_of_candidate + worst_of_baseline) / deviations.len() as f64
        };
        self.pair_deviations.iter().map(effect_in_process).mean().max(0.0)
    }
}
