//! Runs that are slow, or fast, in bursts: "Bursts" in docs/verdicts.md. The spread of the runs so far
//! says nothing of a burst that has not come yet, so these rules go by how many runs there have been.

use std::f64::consts::FRAC_PI_2;
use std::time::Duration;

use statrs::statistics::{Data, OrderStatistics};

use super::absolute::Widths;
use super::{Check, Statistic, median};

/// Bursts are assumed to last this long on average, and no more runs than the next two.
const BURST_TIME: Duration = Duration::from_millis(100);
const LONGEST_BURST: f64 = 100.0;
/// For p99 and beyond, where ruling out longer ones would take millions of runs.
const LONGEST_BURST_IN_FAR_TAIL: f64 = 20.0;
/// How much slower, or faster, than the others the runs of an unseen burst are assumed to be.
const DEPTH: f64 = 10.0;
/// Rarer runs than this are not waited for, however close a mean is to its limit.
const RAREST_FOR_A_MEAN: f64 = 0.01;
/// A mean's bursts are those of the runs that take this many times the median.
const SLOW_FOR_A_MEAN: f64 = 2.0;
/// The assumed length counts as this many bursts beside those that were seen, and as half that beside so many.
const WEIGHT_OF_ASSUMPTION: f64 = 3.0;
const BURSTS_THAT_HALVE_IT: f64 = 6.0;
/// The part of a case's risk that a burst may be missed with.
pub(super) const OF_THE_RISK: f64 = 0.25;
/// The length of seen bursts is itself in doubt, and is judged again at every look. Simulations set this divisor.
const FOR_THE_LOOKS: f64 = 20.0;
/// One stall can end in the run after the one that it began in.
const RUNS_IN_A_STALL: usize = 2;

/// τ: the runs that a burst is assumed to last, for a model whose runs take `call`.
pub fn assumed_burst(statistic: Statistic, call: Duration) -> f64 {
    let in_far_tail = statistic.probability().is_some_and(|probability| probability >= 0.99);
    BURST_TIME.div_duration_f64(call).clamp(1.0, if in_far_tail { LONGEST_BURST_IN_FAR_TAIL } else { LONGEST_BURST })
}

/// The runs of a first process that has no baseline. They last three bursts.
pub fn aged_process(call: Duration) -> usize {
    (3.0 * assumed_burst(Statistic::P50, call)) as usize
}

/// The most runs in a burst that crosses `limit`. Under a distant limit its runs are long, so it has few of them.
pub fn longest_burst_below(limit: Duration) -> f64 {
    BURST_TIME.mul_f64(DEPTH).div_duration_f64(limit).max(1.0)
}

/// q: the least part of all runs that, unseen, could carry the statistic across its limit.
pub(super) fn hidden_part(statistic: Statistic, estimate: f64, limit: f64) -> f64 {
    match (statistic.probability(), estimate > limit) {
        (Some(probability), false) => 1.0 - probability,
        (Some(probability), true) => probability,
        (None, false) => ((limit / estimate - 1.0) / (DEPTH - 1.0)).clamp(RAREST_FOR_A_MEAN, 0.5),
        (None, true) => ((1.0 - limit / estimate) / (1.0 - 1.0 / DEPTH)).clamp(RAREST_FOR_A_MEAN, 0.5),
    }
}

/// The runs within which such bursts show, but for `risk`. Each run begins one with probability q/τ.
pub(super) fn runs_to_meet(part: f64, burst: f64, risk: f64) -> usize {
    (risk.ln() / (1.0 - part / burst).ln()).ceil() as usize
}

/// What bursts leave in doubt of one check.
pub(super) struct Bursts<'a> {
    check: &'a Check,
    processes: &'a [Vec<f64>],
    runs: Vec<f64>,
    estimate: f64,
}

impl<'a> Bursts<'a> {
    pub fn new(check: &'a Check, processes: &'a [Vec<f64>], estimate: f64) -> Self {
        Self { check, processes, runs: processes.concat(), estimate }
    }

    fn is_beyond(&self) -> bool {
        self.estimate > self.check.limit
    }

    /// The runs that would have met a burst of this length on the other side of the limit.
    fn runs_to_rule_out(&self, burst: f64) -> usize {
        let Check { statistic, limit, terms, .. } = *self.check;
        let risk = if self.is_beyond() { terms.risk_of_failing } else { terms.risk_of_passing };
        runs_to_meet(hidden_part(statistic, self.estimate, limit), burst, OF_THE_RISK * risk)
    }

    /// Once sampling has ended, a verdict settles for the runs that would do if they were independent.
    pub fn runs_needed(&self) -> usize {
        let Check { statistic, terms, noise, burst, .. } = *self.check;
        let if_independent = match self.is_beyond() {
            true => self.runs_to_rule_out(noise.cluster),
            false => statistic.runs_needed(OF_THE_RISK * terms.risk_of_passing, noise.cluster),
        };
        if terms.is_last { if_independent } else { if_independent.max(self.runs_to_rule_out(burst)) }
    }

    /// The part of the runs for the assumed bursts that sampling had, if it ended with fewer.
    pub fn cut_short_to(&self) -> Option<f64> {
        let part = self.runs.len() as f64 / self.runs_to_rule_out(self.check.burst) as f64;
        (self.check.terms.is_last && part < 1.0).then_some(part)
    }

    /// Whether some runs are across the limit, and never enough in a row for a burst. With just the runs to
    /// meet a burst, a percentile's bound is its outermost run, which one stall would then set.
    fn are_only_stalls(&self) -> bool {
        let across = self.runs.split(|run| (*run > self.check.limit) == self.is_beyond());
        across.map(<[f64]>::len).max().is_some_and(|longest| (1..=RUNS_IN_A_STALL).contains(&longest))
    }

    /// τ, by how often the runs cross `threshold`. Without crossings, it is the assumed length.
    fn length(&self, threshold: f64) -> f64 {
        let Check { statistic, terms, noise, burst, .. } = *self.check;
        if terms.is_last && statistic != Statistic::Mean && self.are_only_stalls() {
            return noise.cluster;
        }
        let assumed = burst * self.cut_short_to().unwrap_or(1.0);
        // Short processes cut bursts short. Across them, anything longer than assumed is their bias.
        let across = measured_length(std::slice::from_ref(&self.runs), threshold, assumed).min(assumed);
        measured_length(self.processes, threshold, assumed).max(across).max(noise.cluster)
    }

    /// The side that would decide is open until a burst would have shown.
    pub fn widths(&self) -> Widths {
        let Check { statistic, limit, terms, .. } = *self.check;
        let threshold = if statistic == Statistic::Mean { SLOW_FOR_A_MEAN * median(&self.runs) } else { limit };
        let (length, mut runs) = (self.length(threshold), Data::new(self.runs.clone()));
        // Chernoff's bound for a two-state chain: the part of n runs in one state strays from the true one
        // by δ, in arcsin √part, with probability exp(−n sin²δ / (τ − ½)).
        let stray = |risk: f64| {
            let exponent = (FOR_THE_LOOKS / (OF_THE_RISK * risk)).ln();
            (exponent * (length - 0.5) / self.runs.len() as f64).min(1.0).sqrt().asin()
        };
        let mut width = |stray: f64| (shifted_statistic(&mut runs, statistic, stray) / self.estimate).ln();
        let (below, above) = (-width(-stray(terms.risk_of_failing)), width(stray(terms.risk_of_passing)));
        match (self.runs.len() < self.runs_needed(), self.is_beyond()) {
            (false, _) => Widths { below, above },
            (true, false) => Widths { below, above: f64::INFINITY },
            (true, true) => Widths { below: f64::INFINITY, above },
        }
    }
}

/// The length of the bursts on either side of `threshold`. Where the part f of n runs is beyond it,
/// a two-state chain crosses it about 2 n f (1 − f) / τ times.
fn measured_length(stretches: &[Vec<f64>], threshold: f64, assumed: f64) -> f64 {
    let (mut variation, mut crossings) = (0.0, 0);
    for runs in stretches {
        let beyond = runs.iter().filter(|run| **run > threshold).count() as f64;
        variation += beyond * (1.0 - beyond / runs.len() as f64);
        crossings += runs.windows(2).filter(|pair| (pair[0] > threshold) != (pair[1] > threshold)).count();
    }
    let seen = crossings as f64 / 2.0;
    let weight = WEIGHT_OF_ASSUMPTION / (1.0 + seen / BURSTS_THAT_HALVE_IT);
    (variation + weight * assumed) / (seen + weight)
}

/// The statistic, with every rank moved by `stray`.
fn shifted_statistic(runs: &mut Data<Vec<f64>>, statistic: Statistic, stray: f64) -> f64 {
    let shifted = |part: f64| (part.sqrt().asin() + stray).clamp(0.0, FRAC_PI_2).sin().powi(2);
    if let Some(probability) = statistic.probability() {
        return runs.quantile(shifted(probability));
    }
    // A mean is the average of all the percentiles, which so many even steps stand for.
    const STEPS: usize = 1000;
    let mut sorted: Vec<f64> = runs.iter().copied().collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let rank = |step: usize| (shifted((step as f64 + 0.5) / STEPS as f64) * sorted.len() as f64) as usize;
    (0..STEPS).map(|step| sorted[rank(step).min(sorted.len() - 1)]).sum::<f64>() / STEPS as f64
}

#[cfg(test)]
mod tests {
    use super::super::{Noise, Terms};
    use super::*;

    #[test]
    fn a_rarer_tail_and_a_closer_mean_take_more_runs() {
        let needed = |statistic, limit| {
            let burst = assumed_burst(statistic, Duration::from_millis(5));
            runs_to_meet(hidden_part(statistic, 1.0, limit), burst, 0.005)
        };
        assert_eq!([Statistic::P50, Statistic::P95, Statistic::P99].map(|it| needed(it, 2.0)), [210, 2117, 10594]);
        assert_eq!([10.0, 2.0, 1.4].map(|limit| needed(Statistic::Mean, limit)), [210, 952, 2382]);
    }

    #[test]
    fn the_same_slow_runs_leave_more_doubt_in_one_burst_than_apart() {
        let terms = Terms { risk_of_passing: 0.02, risk_of_failing: 0.02, is_last: false };
        let check = Check { statistic: Statistic::P95, limit: 2.0, terms, noise: Noise::ABSOLUTE, burst: 20.0 };
        let upper = |is_slow: fn(usize) -> bool| {
            let runs = (0..6000).map(|run| if is_slow(run) { 10.0 } else { 1.0 }).collect();
            Bursts::new(&check, &[runs], 1.0).widths().above.exp().round()
        };
        assert_eq!([upper(|run| run % 50 == 0), upper(|run| (100..220).contains(&run))], [1.0, 10.0]);
    }
}
