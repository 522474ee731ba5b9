//! Says how many runs it takes to rule out bursts, which are stretches of successive slow calls. The spread of the runs
//! so far says nothing about a burst that has not come yet. So an absolute limit, such as 5 ms, gets no verdict until a
//! burst that matters would have shown.
//!
//! The model is a two-state Markov chain that forgets its state in τ runs, and spends the fraction q of all runs in
//! bursts. It serves in both directions: a pass must rule out slow bursts, and a failure must rule out fast ones.
//! "Bursts" in `docs/internals/statistics.md` has a table of the results.

use std::time::Duration;

use super::statistic::Statistic;

/// A burst is assumed to last this long on average.
const BURST_DURATION: Duration = Duration::from_millis(100);
/// However fast the model is, a burst is assumed to last no more runs than this.
const MAX_BURST_LENGTH: f64 = 100.0;
/// The far tail has a lower cap, because ruling out longer bursts there would take too many runs.
const MAX_BURST_LENGTH_IN_FAR_TAIL: f64 = 20.0;
/// The far tail begins at this percentile.
const FAR_TAIL: f64 = 0.99;
/// The runs of an unseen burst are assumed to be this many times slower, or faster, than the others.
const BURST_FACTOR: f64 = 10.0;
/// However close a mean is to its limit, sampling does not wait for bursts that take a smaller fraction of the runs.
const MIN_BURST_FRACTION_FOR_A_MEAN: f64 = 0.01;
/// However far a mean is from its limit, sampling waits for bursts that take this fraction of the runs.
const MAX_BURST_FRACTION_FOR_A_MEAN: f64 = 0.5;
/// A case's risk is the probability of a wrong verdict that it is allowed. This fraction of it is spent on missing a
/// burst.
const RISK_FRACTION_FOR_BURSTS: f64 = 0.25;
/// Some models slow down only after a while, so one worker is kept running for longer than the others. For an absolute
/// limit, that *long process* lasts as long as this many bursts. Comparisons have their own rule, in `paired`.
const BURSTS_IN_A_LONG_PROCESS: f64 = 3.0;

/// Returns ε, the probability with which a case that has `risk` may miss a burst.
pub fn risk_of_missing_a_burst(risk: f64) -> f64 {
    RISK_FRACTION_FOR_BURSTS * risk
}

/// Returns τ, the number of runs that a burst is assumed to last, for a model whose calls each take `call`.
pub fn assumed_burst_length(statistic: Statistic, call: Duration) -> f64 {
    let is_in_far_tail = statistic.probability().is_some_and(|probability| probability >= FAR_TAIL);
    let max_length = if is_in_far_tail { MAX_BURST_LENGTH_IN_FAR_TAIL } else { MAX_BURST_LENGTH };
    BURST_DURATION.div_duration_f64(call).clamp(1.0, max_length)
}

/// Returns the number of runs in the long process of an absolute limit, for a model whose calls each take `call`.
pub fn long_process_without_baseline(call: Duration) -> usize {
    (BURSTS_IN_A_LONG_PROCESS * assumed_burst_length(Statistic::P50, call)) as usize
}

/// Returns the most runs that a burst beyond `limit` is assumed to have.
///
/// Even with its runs slowed tenfold, a burst lasts only a second. Each of those runs takes longer than `limit`, so a
/// generous limit leaves room for few of them.
pub fn max_burst_length_beyond(limit: Duration) -> f64 {
    BURST_DURATION.mul_f64(BURST_FACTOR).div_duration_f64(limit).max(1.0)
}

/// Returns q, the least fraction of all runs that unseen bursts must take to carry the statistic across its limit.
///
/// A percentile p rises across the limit once the fraction 1 − p of the runs is slow, and falls across it once the
/// fraction p is fast. For a mean, q is the fraction of the runs that would have to be ten times slower, or faster, to
/// move the mean to its limit.
pub fn burst_fraction_to_cross_limit(statistic: Statistic, estimate: f64, limit: f64) -> f64 {
    let is_beyond_limit = estimate > limit;
    match statistic.probability() {
        Some(probability) if is_beyond_limit => probability,
        Some(probability) => 1.0 - probability,
        None => {
            let fraction = if is_beyond_limit {
                (1.0 - limit / estimate) / (1.0 - 1.0 / BURST_FACTOR)
            } else {
                (limit / estimate - 1.0) / (BURST_FACTOR - 1.0)
            };
            fraction.clamp(MIN_BURST_FRACTION_FOR_A_MEAN, MAX_BURST_FRACTION_FOR_A_MEAN)
        }
    }
}

/// Returns the number of runs that meet a burst, except with probability `risk_of_missing`.
///
/// Each run begins a burst with probability q/τ, so n runs miss them all with probability (1 − q/τ)ⁿ. That falls to ε
/// at n = ln ε / ln(1 − q/τ).
pub fn runs_to_meet_a_burst(burst_fraction: f64, burst_length: f64, risk_of_missing: f64) -> usize {
    (risk_of_missing.ln() / (1.0 - burst_fraction / burst_length).ln()).ceil() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rarer_tail_and_a_closer_mean_take_more_runs() {
        let needed = |statistic, limit| {
            let burst_length = assumed_burst_length(statistic, Duration::from_millis(5));
            runs_to_meet_a_burst(burst_fraction_to_cross_limit(statistic, 1.0, limit), burst_length, 0.005)
        };
        let percentiles = [Statistic::P50, Statistic::P95, Statistic::P99];
        assert_eq!(percentiles.map(|percentile| needed(percentile, 2.0)), [210, 2117, 10594]);
        assert_eq!([10.0, 2.0, 1.4].map(|limit| needed(Statistic::Mean, limit)), [210, 952, 2382]);
    }
}
