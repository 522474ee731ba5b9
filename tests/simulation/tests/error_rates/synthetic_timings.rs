//! Wrong verdicts stay rare on generated timings that have each trouble of a real machine: drift, a bias for each
//! process, heavy tails, interruptions and bursts. Cases that are far from their limits are decided in time.

use std::time::Duration;

use simulation::stats::Decision::{Fail, Pass};
use simulation::stats::Statistic::{self, Mean, P50, P95};

use crate::support::*;

/// Each kind of sample, with the statistics that can be asked of it and the spread of its logarithms.
const KINDS: [(Kind, &[Statistic], f64); 8] = [
    (ABSOLUTE, &[P50, P95, Mean], 0.2),
    (CALIBRATED, &[P50, P95, Mean], 0.1),
    (SHARE, &[P50], 0.05),
    (PAIRED, &[P50], 0.02),
    (PAIRED_SLOW_START, &[P50], 0.02),
    (PAIRED_LONG, &[P50], 0.004),
    (PAIRED_PART, &[P50], 0.1),
    (FIRST_RUN, &[P50], 0.0),
];

/// Every kind and statistic, with the worst drift and bias that is assumed of it.
fn every_kind() -> impl Iterator<Item = (Trial, Synthetic)> {
    KINDS.into_iter().flat_map(|(kind, statistics, spread)| {
        let (correlation, process_spread) = (kind.correlation, kind.noise.assumed_bias);
        let timings = Synthetic { spread, correlation, process_spread, ..Synthetic::default() };
        let trial = move |statistic| Trial { kind, statistic, ceiling: 0.0, cases: 1, max_time: TEN_SECONDS };
        statistics.iter().map(move |statistic| (trial(*statistic), timings.clone()))
    })
}

/// With the true value at the limit, either verdict is wrong.
fn assert_rarely_decided_at_the_limit(what: &str, change: impl Fn(Synthetic) -> Synthetic) {
    for (trial, timings) in every_kind() {
        let timings = change(timings);
        let trial = Trial { ceiling: true_value(&timings, trial), ..trial };
        if trial.kind.name == PAIRED_LONG.name && (timings.tail.is_some() || timings.bursts.is_some()) {
            // Its 20 calls cannot rule out stalls that come by chance in one call of ten, which the manual says.
            // So a pass is held to the typical call, whose true ratio is 1.
            assert_rare(what, Trial { ceiling: 1.0, ..trial }, &timings, profiles(), &[Pass]);
            assert_rare(what, trial, &timings, profiles(), &[Fail]);
        } else {
            assert_rare(what, trial, &timings, profiles(), &[Pass, Fail]);
        }
    }
}

#[test]
fn errors_are_rare_with_drift_and_process_bias() {
    assert_rarely_decided_at_the_limit("drift and bias", |timings| timings);
    assert_rarely_decided_at_the_limit("bias alone", |timings| Synthetic { correlation: 0.0, ..timings });
}

#[test]
fn errors_are_rare_with_heavy_tails() {
    assert_rarely_decided_at_the_limit("heavy tail", |timings| Synthetic { tail: Some(2.5), ..timings });
}

#[test]
fn errors_are_rare_when_long_runs_are_the_likeliest_to_be_interrupted() {
    let rare_and_long = Some(Bursts { slow_part: 0.1, length: 1.0, depth: 30.0 });
    assert_rarely_decided_at_the_limit("disturbance", |timings| {
        // A first run is timed once and never left out.
        Synthetic { bursts: rare_and_long, interruptions: if timings.spread > 0.0 { 0.1 } else { 0.0 }, ..timings }
    });
}

#[test]
fn errors_are_rare_with_tenfold_bursts() {
    for (trial, timings) in every_kind() {
        // A burst of 0.1 s is 20 runs of 5 ms, which makes their correlation 0.95. It is one long run, or one first run.
        let is_one_run = trial.kind.noise.once_per_process || trial.kind.costs.call >= Duration::from_millis(100);
        let length = if is_one_run { 1.0 } else { 20.0 };
        let with = |slow_part| Synthetic { bursts: Some(Bursts { slow_part, length, depth: 10.0 }), ..timings.clone() };
        let trial = Trial { max_time: usual_time(trial), ..trial };
        if let Some(probability) = trial.statistic.probability().filter(|_| !trial.kind.costs.is_comparison) {
            // The limit lies between the states, and the slow one has a little more of the runs than it may, or less.
            for (excess, wrong) in [(1.01, Pass), (0.99, Fail)] {
                assert_rare(
                    "bursts",
                    Trial { ceiling: 3.2, ..trial },
                    &with(excess * (1.0 - probability)),
                    profiles(),
                    &[wrong],
                );
            }
        } else {
            // A comparison is held to its mean as well, which is the greater of its figures here.
            let timings = with(if trial.kind.costs.is_comparison { 0.45 } else { 0.1 });
            assert_rare(
                "bursts",
                Trial { ceiling: true_value(&timings, trial), ..trial },
                &timings,
                profiles(),
                &[Pass, Fail],
            );
        }
    }
}

#[test]
fn a_short_model_with_long_bursts_rarely_passes() {
    for (statistic, slow_part) in [(P95, 0.2), (P50, 0.8)] {
        let bursts = Some(Bursts { slow_part, length: 80.0, depth: 10.0 });
        let trial = Trial { kind: ABSOLUTE_SHORT, statistic, ceiling: 5.0, cases: 1, max_time: None };
        assert_rare(
            "bursts of 80 runs",
            trial,
            &Synthetic { spread: 0.05, bursts, ..Synthetic::default() },
            profiles(),
            &[Pass],
        );
    }
}

#[test]
fn a_verdict_that_was_cut_short_rules_out_the_bursts_that_it_claims_to() {
    // Each time allows a little over half of the runs that bursts of 20 take.
    for (kind, statistic, seconds) in [(ABSOLUTE, P95, 8.0), (ABSOLUTE, P50, 1.4), (PAIRED, P50, 1.8)] {
        let trial = Trial { kind, statistic, ceiling: 3.2, cases: 1, max_time: Some(Duration::from_secs_f64(seconds)) };
        for (excess, wrong) in [(1.01, Pass), (0.99, Fail)] {
            // A comparison rightly fails by its mean, which reaches the limit before its median does.
            let by_its_mean = kind.costs.is_comparison && wrong == Fail;
            let slow_part = excess * if by_its_mean { 2.2 / 9.0 } else { 1.0 - statistic.probability().unwrap() };
            let bursts = Some(Bursts { slow_part, length: 10.0, depth: 10.0 });
            let timings = Synthetic { spread: 0.05, bursts, ..Synthetic::default() };
            assert_rare("cut short", trial, &timings, 6 * profiles(), &[wrong]);
        }
    }
}

#[test]
fn many_cases_share_the_risk() {
    for (trial, timings) in
        every_kind().filter(|(trial, _)| [ABSOLUTE.name, PAIRED_PART.name].contains(&trial.kind.name))
    {
        let trial = Trial { cases: 100, ceiling: true_value(&timings, trial), ..trial };
        assert_rare("100 cases", trial, &timings, (profiles() / 5).max(100), &[Pass, Fail]);
    }
}

#[test]
fn clear_cases_are_decided_within_the_default_time() {
    let random = &mut seeded();
    for (trial, timings) in every_kind() {
        let truth = true_value(&timings, trial);
        let clear = [(1, 2.0, Pass), (1, 0.5, Fail), (100, 2.0, Pass), (100, 0.5, Fail)];
        // Only the total has a first run.
        for (cases, ratio, right) in clear.into_iter().filter(|it| it.0 == 1 || !trial.kind.noise.once_per_process) {
            let trial = Trial { cases, ceiling: truth * ratio, max_time: None, ..trial };
            let decisions: Vec<_> = (0..200 / cases).flat_map(|_| trial.run(&timings, random)).collect();
            let rate = decisions.iter().filter(|case| case.decision == right).count() as f64 / decisions.len() as f64;
            let name = format!(
                "{}, {}, {cases} cases: {right:?} {:.1}%",
                trial.kind.name,
                trial.statistic.name(),
                100.0 * rate
            );
            println!("clear cases: {name}");
            assert!(rate >= 0.99, "{name}");
        }
    }
}
