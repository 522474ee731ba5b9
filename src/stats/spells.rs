//! Runs that are slow, or fast, in spells: "Spells" in docs/method.md. The spread of the runs so far
//! says nothing of a spell that has not come yet, so these rules go by how many runs there have been.

use std::f64::consts::FRAC_PI_2;
use std::time::Duration;

use statrs::statistics::{Data, OrderStatistics};

use super::Statistic;

/// Spells are assumed to last this long on average, and no more runs than the next two.
const SPELL_TIME: Duration = Duration::from_millis(100);
const LONGEST_SPELL: f64 = 100.0;
/// For p99 and beyond, where ruling out longer ones would take millions of runs.
const LONGEST_SPELL_IN_FAR_TAIL: f64 = 20.0;
/// How much slower, or faster, than the others the runs are that a mean may not have met.
const DEPTH: f64 = 10.0;
/// Rarer runs than this are not waited for, however close a mean is to its limit.
const RAREST_FOR_A_MEAN: f64 = 0.01;
/// A mean's spells are those of the runs that take this many times the median.
const SLOW_FOR_A_MEAN: f64 = 2.0;
/// The assumed length counts as this many spells beside those that were seen, and as half that beside so many.
const WEIGHT_OF_ASSUMPTION: f64 = 3.0;
const SPELLS_THAT_HALVE_IT: f64 = 6.0;
/// The length of seen spells is itself in doubt, and is judged again at every look. Simulations set this.
const FOR_THE_LOOKS: f64 = 20.0;
/// Taken off τ, since runs that are nearly independent have their own, closer bound.
const INDEPENDENT: f64 = 0.8;
/// One stall can end in the run after the one that it began in.
const RUNS_IN_A_STALL: usize = 2;

/// τ: the runs that a spell is assumed to last, for a model whose runs take `call`.
pub fn assumed_spell(statistic: Statistic, call: Duration) -> f64 {
    let in_far_tail = statistic.probability().is_some_and(|probability| probability >= 0.99);
    SPELL_TIME.div_duration_f64(call).clamp(1.0, if in_far_tail { LONGEST_SPELL_IN_FAR_TAIL } else { LONGEST_SPELL })
}

/// q: the least part of all runs that, unseen, could carry the statistic across its ceiling.
pub(super) fn hidden_part(statistic: Statistic, estimate: f64, ceiling: f64) -> f64 {
    match (statistic.probability(), estimate > ceiling) {
        (Some(probability), false) => 1.0 - probability,
        (Some(probability), true) => probability,
        (None, false) => ((ceiling / estimate - 1.0) / (DEPTH - 1.0)).clamp(RAREST_FOR_A_MEAN, 0.5),
        (None, true) => ((1.0 - ceiling / estimate) / (1.0 - 1.0 / DEPTH)).clamp(RAREST_FOR_A_MEAN, 0.5),
    }
}

/// The runs within which such spells show, but for `risk`. Each run begins one with probability q/τ.
pub(super) fn runs_to_meet(part: f64, spell: f64, risk: f64) -> usize {
    (risk.ln() / (1.0 - part / spell).ln()).ceil() as usize
}

/// The inverse: the longest spells that this many runs would have met.
pub(super) fn spell_met_within(runs: usize, part: f64, risk: f64) -> f64 {
    part / (1.0 - risk.powf(1.0 / runs as f64))
}

/// Whether some runs are on the other side of `ceiling` than the estimate, and never enough in a row for a spell.
/// With just the runs to meet a spell, a percentile's bound is its outermost run, which one stall would then set.
pub(super) fn are_stalls(processes: &[Vec<f64>], ceiling: f64, is_beyond: bool) -> bool {
    let runs = processes.concat();
    let longest = runs.split(|run| (*run > ceiling) == is_beyond).map(<[f64]>::len).max();
    longest.is_some_and(|longest| (1..=RUNS_IN_A_STALL).contains(&longest))
}

/// The length of the spells on either side of `threshold`. Where the part f of n runs is beyond it,
/// a two-state chain crosses it about 2 n f (1 − f) / τ times.
fn measured_spell(stretches: &[Vec<f64>], threshold: f64, assumed: f64) -> f64 {
    let (mut variation, mut crossings) = (0.0, 0);
    for runs in stretches {
        let beyond = runs.iter().filter(|run| **run > threshold).count() as f64;
        variation += beyond * (1.0 - beyond / runs.len() as f64);
        crossings += runs.windows(2).filter(|pair| (pair[0] > threshold) != (pair[1] > threshold)).count();
    }
    let seen = crossings as f64 / 2.0;
    let weight = WEIGHT_OF_ASSUMPTION / (1.0 + seen / SPELLS_THAT_HALVE_IT);
    (variation + weight * assumed) / (seen + weight)
}

/// The lower and the upper bound that spells like those seen leave to the statistic.
pub(super) fn bounds(
    processes: &[Vec<f64>],
    statistic: Statistic,
    ceiling: f64,
    assumed: f64,
    risks: [f64; 2],
) -> [f64; 2] {
    let in_order = [processes.concat()];
    let (mut runs, count) = (in_order[0].clone(), in_order[0].len() as f64);
    // Chernoff's bound for a two-state chain: the part of n runs in one state strays from the true one
    // by δ, in arcsin √part, with probability exp(−n sin²δ / τ).
    let strays = |threshold| {
        // Short processes cut spells short. Across them, anything longer than assumed is their bias.
        let across = measured_spell(&in_order, threshold, assumed).min(assumed);
        let spell = (measured_spell(processes, threshold, assumed).max(across) - INDEPENDENT).max(0.0);
        let [down, up] = risks.map(|risk| (-(risk / FOR_THE_LOOKS).ln() * spell / count).min(1.0).sqrt().asin());
        [-down, up]
    };
    let shifted = |part: f64, stray: f64| (part.sqrt().asin() + stray).clamp(0.0, FRAC_PI_2).sin().powi(2);
    if let Some(probability) = statistic.probability() {
        let mut runs = Data::new(runs);
        return strays(ceiling).map(|stray| runs.quantile(shifted(probability, stray)));
    }
    // A mean is the average of all the percentiles, which so many even steps stand for.
    const STEPS: usize = 1000;
    runs.sort_unstable_by(f64::total_cmp);
    let average = |stray: f64| {
        let at = |step: usize| shifted((step as f64 + 0.5) / STEPS as f64, stray) * count;
        (0..STEPS).map(|step| runs[(at(step) as usize).min(runs.len() - 1)]).sum::<f64>() / STEPS as f64
    };
    strays(SLOW_FOR_A_MEAN * runs[runs.len() / 2]).map(average)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rarer_tail_and_a_closer_mean_take_more_runs() {
        let needed = |statistic, ceiling| {
            let spell = assumed_spell(statistic, Duration::from_millis(5));
            runs_to_meet(hidden_part(statistic, 1.0, ceiling), spell, 0.005)
        };
        assert_eq!([Statistic::P50, Statistic::P95, Statistic::P99].map(|it| needed(it, 2.0)), [210, 2117, 10594]);
        assert_eq!([10.0, 2.0, 1.4].map(|ceiling| needed(Statistic::Mean, ceiling)), [210, 952, 2382]);
        assert!((spell_met_within(2117, 0.05, 0.005) - 20.0).abs() < 0.01);
    }

    #[test]
    fn the_same_slow_runs_leave_more_doubt_in_one_spell_than_apart() {
        let upper = |is_slow: fn(usize) -> bool| {
            let runs = (0..3000).map(|run| if is_slow(run) { 10.0 } else { 1.0 }).collect();
            bounds(&[runs], Statistic::P95, 2.0, 20.0, [0.005; 2])[1]
        };
        assert_eq!([upper(|run| run % 50 == 0), upper(|run| (100..160).contains(&run))], [1.0, 10.0]);
    }
}
