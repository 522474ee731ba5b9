//! Computes how much bursts of slow calls widen the confidence interval of an absolute limit. Runs in a burst are not
//! independent, so longer bursts leave more doubt about where a percentile lies. The end of the interval that would
//! decide the case also stays open until there are enough runs to have met a burst.
//!
//! `stats/bursts.rs` has the model of a burst, and "Bursts" in `docs/internals/statistics.md` has the formulas.

use statrs::statistics::{Data, OrderStatistics};

use super::super::bursts::{burst_fraction_to_cross_limit, risk_of_missing_a_burst, runs_to_meet_a_burst};
use super::super::statistic::{Statistic, median};
use super::check::{AbsoluteLimit, Runs};
use super::widths::Widths;

/// For a mean, a run belongs to a burst if it takes over this many times the median.
const SLOW_RUN_FACTOR: f64 = 2.0;
/// In the estimate of the burst length, the assumed length has the weight of this many observed bursts at first.
const WEIGHT_OF_ASSUMED_LENGTH: f64 = 3.0;
/// The weight of the assumed length has halved once this many bursts have been observed.
const BURSTS_THAT_HALVE_THE_WEIGHT: f64 = 6.0;
/// The risk in Chernoff's bound is divided by this, because the burst length is only an estimate, and the bound is
/// applied again at every interim analysis. The value was set by simulation.
const RISK_DIVISOR_FOR_INTERIM_ANALYSES: f64 = 20.0;
/// A stall can end in the run after the one in which it began, so this many slow runs in a row are not yet a burst.
const MAX_RUNS_IN_A_STALL: usize = 2;
/// A mean is the average of all the percentiles, and is approximated by this many evenly spaced ones.
const PERCENTILES_IN_A_MEAN: usize = 1000;

/// The doubt that bursts, seen or unseen, leave about one case.
pub struct BurstAnalysis<'a> {
    pub check: &'a AbsoluteLimit,
    pub runs: &'a Runs<'a>,
}

impl BurstAnalysis<'_> {
    /// Returns the widths that allow for bursts. While runs are lacking, the width towards the limit is infinite.
    pub fn widths(&self) -> Widths {
        let AbsoluteLimit { statistic, terms, .. } = *self.check;
        let burst_length = self.burst_length();
        let mut pooled = self.runs.pooled.clone();
        if statistic == Statistic::Mean {
            pooled.sort_unstable_by(f64::total_cmp);
        }
        let count = self.runs.pooled.len();

        let shift_down = rank_shift(count, burst_length, terms.risk_of_wrong_failure);
        let shift_up = rank_shift(count, burst_length, terms.risk_of_wrong_pass);
        let below = -(shifted_statistic(&mut pooled, statistic, -shift_down) / self.runs.estimate).ln();
        let above = (shifted_statistic(&mut pooled, statistic, shift_up) / self.runs.estimate).ln();

        if count >= self.runs_needed() {
            Widths { below, above }
        } else if self.is_beyond_limit() {
            Widths { below: f64::INFINITY, above }
        } else {
            Widths { below, above: f64::INFINITY }
        }
    }

    /// Returns the number of runs that a verdict needs. An interim analysis waits until a burst of the assumed length
    /// would have shown. The final analysis settles for the runs that would be enough if there were no bursts.
    pub fn runs_needed(&self) -> usize {
        let AbsoluteLimit { statistic, terms, noise, .. } = *self.check;
        let without_bursts = if self.is_beyond_limit() {
            self.runs_to_rule_out(noise.cluster_size)
        } else {
            statistic.runs_needed(risk_of_missing_a_burst(terms.risk_of_wrong_pass), noise.cluster_size)
        };
        if terms.is_final_analysis {
            without_bursts
        } else {
            without_bursts.max(self.runs_to_rule_out(self.check.assumed_burst_length))
        }
    }

    /// If sampling ended too early to rule out bursts of the assumed length, returns the fraction of the necessary runs
    /// that it took.
    pub fn fraction_sampled_if_cut_short(&self) -> Option<f64> {
        let fraction = self.runs.pooled.len() as f64 / self.runs_to_rule_out(self.check.assumed_burst_length) as f64;
        (self.check.terms.is_final_analysis && fraction < 1.0).then_some(fraction)
    }

    fn is_beyond_limit(&self) -> bool {
        self.runs.estimate > self.check.limit
    }

    /// Returns the number of runs that would have met bursts of this length, if those were frequent enough to put the
    /// true value on the other side of the limit.
    fn runs_to_rule_out(&self, burst_length: f64) -> usize {
        let AbsoluteLimit { statistic, limit, terms, .. } = *self.check;
        let risk = if self.is_beyond_limit() { terms.risk_of_wrong_failure } else { terms.risk_of_wrong_pass };
        let burst_fraction = burst_fraction_to_cross_limit(statistic, self.runs.estimate, limit);
        runs_to_meet_a_burst(burst_fraction, burst_length, risk_of_missing_a_burst(risk))
    }

    /// Returns the burst length τ that the runs show. If they show no bursts, it is the assumed length.
    fn burst_length(&self) -> f64 {
        let AbsoluteLimit { statistic, limit, terms, noise, .. } = *self.check;
        let is_mean = statistic == Statistic::Mean;
        // With just enough runs to meet a burst, a percentile's bound is the most extreme run. One stall would then
        // leave the case undecided, so the final analysis counts isolated stalls as independent.
        if terms.is_final_analysis && !is_mean && self.has_only_isolated_stalls() {
            return noise.cluster_size;
        }

        let threshold = if is_mean { SLOW_RUN_FACTOR * median(&self.runs.pooled) } else { limit };
        // If sampling was cut short, the assumption shrinks to the length that the runs do rule out.
        let assumed = self.check.assumed_burst_length * self.fraction_sampled_if_cut_short().unwrap_or(1.0);
        let within_processes = estimate_burst_length(self.runs.by_process, threshold, assumed);
        // A short process ends before its burst does, so the length is also measured across processes. Anything longer
        // than assumed is there taken for the bias of the processes, which has a width of its own.
        let as_one_series = std::slice::from_ref(&self.runs.pooled);
        let across_processes = estimate_burst_length(as_one_series, threshold, assumed).min(assumed);
        within_processes.max(across_processes).max(noise.cluster_size)
    }

    /// Returns whether some runs are on the other side of the limit from the estimate, but never enough in a row to
    /// make a burst.
    fn has_only_isolated_stalls(&self) -> bool {
        let agrees_with_estimate = |run: &f64| (*run > self.check.limit) == self.is_beyond_limit();
        let longest_streak = self.runs.pooled.split(agrees_with_estimate).map(<[f64]>::len).max();
        longest_streak.is_some_and(|length| (1..=MAX_RUNS_IN_A_STALL).contains(&length))
    }
}

/// Estimates the burst length τ from how often each series of runs crosses `threshold`.
///
/// If the fraction f of n runs is above the threshold, a two-state Markov chain has about n f (1 − f) / τ bursts, each
/// of which crosses it twice. This solves that for τ, and shrinks the result towards `assumed_length` while few bursts
/// have been observed.
fn estimate_burst_length(series: &[Vec<f64>], threshold: f64, assumed_length: f64) -> f64 {
    // This sums n f (1 − f), which is the number of bursts that independent runs would show.
    let mut bursts_if_independent = 0.0;
    let mut crossings = 0;
    for runs in series {
        let is_slow = || runs.iter().map(|run| *run > threshold);
        let slow_runs = is_slow().filter(|is_slow| *is_slow).count() as f64;
        bursts_if_independent += slow_runs * (1.0 - slow_runs / runs.len() as f64);
        crossings += is_slow().zip(is_slow().skip(1)).filter(|(earlier, later)| earlier != later).count();
    }
    let observed_bursts = crossings as f64 / 2.0;
    let weight = WEIGHT_OF_ASSUMED_LENGTH / (1.0 + observed_bursts / BURSTS_THAT_HALVE_THE_WEIGHT);
    (bursts_if_independent + weight * assumed_length) / (observed_bursts + weight)
}

/// Returns δ, the distance by which a rank among `runs` runs can stray from the true one, on the scale of arcsin √p.
///
/// By Chernoff's bound for a two-state Markov chain, a rank among n runs strays by δ with probability at most
/// exp(−n sin²δ / (τ − ½)). Solved for δ, that gives sin²δ = (τ − ½) ln(20/ε) / n.
fn rank_shift(runs: usize, burst_length: f64, risk: f64) -> f64 {
    let exponent = (RISK_DIVISOR_FOR_INTERIM_ANALYSES / risk_of_missing_a_burst(risk)).ln();
    let sine_squared = exponent * (burst_length - 0.5) / runs as f64;
    sine_squared.min(1.0).sqrt().asin()
}

/// Computes the statistic of `runs` with every rank moved by `shift`, on the scale of arcsin √p. For a mean, `runs` must
/// be sorted.
fn shifted_statistic(runs: &mut [f64], statistic: Statistic, shift: f64) -> f64 {
    let (sine, cosine) = shift.sin_cos();
    // This is sin²(arcsin √p + shift), with the angle kept between 0 and π/2. The formula for the sine of a sum spares
    // a mean a thousand calls of each function.
    let shifted = |probability: f64| {
        let own_sine = probability.sqrt();
        let own_cosine = (1.0 - probability).sqrt();
        let is_past_a_right_angle = own_cosine * cosine < own_sine * sine;
        if is_past_a_right_angle { 1.0 } else { (own_sine * cosine + own_cosine * sine).clamp(0.0, 1.0).powi(2) }
    };
    if let Some(probability) = statistic.probability() {
        return Data::new(runs).quantile(shifted(probability));
    }

    let shifted_percentile = |step: usize| {
        let probability = (step as f64 + 0.5) / PERCENTILES_IN_A_MEAN as f64;
        let rank = (shifted(probability) * runs.len() as f64) as usize;
        runs[rank.min(runs.len() - 1)]
    };
    (0..PERCENTILES_IN_A_MEAN).map(shifted_percentile).sum::<f64>() / PERCENTILES_IN_A_MEAN as f64
}

#[cfg(test)]
mod tests {
    use super::super::super::{AnalysisTerms, Noise};
    use super::*;

    #[test]
    fn the_same_slow_runs_leave_more_doubt_in_one_burst_than_apart() {
        let terms = AnalysisTerms { risk_of_wrong_pass: 0.02, risk_of_wrong_failure: 0.02, is_final_analysis: false };
        let check = AbsoluteLimit {
            statistic: Statistic::P95,
            limit: 2.0,
            terms,
            noise: Noise::ABSOLUTE,
            assumed_burst_length: 20.0,
        };
        let upper_bound = |is_slow: fn(usize) -> bool| {
            let processes = [(0..6000).map(|run| if is_slow(run) { 10.0 } else { 1.0 }).collect()];
            let runs = Runs::new(check.statistic, &processes);
            BurstAnalysis { check: &check, runs: &runs }.widths().above.exp().round()
        };
        assert_eq!(upper_bound(|run| run % 50 == 0), 1.0);
        assert_eq!(upper_bound(|run| (100..220).contains(&run)), 10.0);
    }
}
