//! Wrong verdicts stay rare when the timings are replayed from recordings of a shared virtual machine, which are in
//! ../../traces.
//!
//! That machine's speed steps by a sixth and stays there for over half a minute, which no run can tell from a steady
//! machine. So a verdict is held to the stretch that it saw, and to the whole recording only with a margin.

use simulation::stats::Decision::{Fail, Pass};
use simulation::stats::Statistic::{Mean, P50, P95};
use simulation::stats::Trend;

use crate::support::*;

const STEADY: &str = include_str!("../../traces/steady-allocator.csv");
const SYSTEM: &str = include_str!("../../traces/system-allocator.csv");
const BUSY: &str = include_str!("../../traces/busy-neighbours.csv");
const PAIRS: &str = include_str!("../../traces/paired.csv");
/// So many runs of the recording pass while a process starts.
const RUNS_IN_A_START: usize = 120;

fn undisturbed(own: f64) -> Run {
    Run { own, delay: 0.0, waited: 0.0 }
}

fn single_process_trace(csv: &str) -> Trace {
    Trace::new(csv, |row| (0.0, undisturbed(row[0])))
}

/// Each trace of absolute times, with its true value as the limit.
fn absolute_trials() -> impl Iterator<Item = (&'static str, Trial, Trace)> {
    // With several threads the wait would be known only as a bound.
    let as_a_pool = Trace::new(BUSY, |row| {
        let delay = Some(row[1] - row[0]).filter(|delay| *delay > 0.05 * row[1]).unwrap_or(0.0);
        (0.0, Run { own: row[0], delay, waited: delay })
    });
    let traces = [
        ("steady", single_process_trace(STEADY)),
        ("system", single_process_trace(SYSTEM)),
        ("busy", single_process_trace(BUSY)),
        ("busy pool", as_a_pool),
    ];
    traces.into_iter().flat_map(|(name, trace)| {
        [P50, P95, Mean].map(|statistic| {
            let ceiling = statistic.of(&trace.whole());
            let trial = Trial { kind: ABSOLUTE, statistic, ceiling, cases: 1, max_time: None };
            (name, Trial { max_time: usual_time(trial), ..trial }, trace.clone())
        })
    })
}

#[test]
fn errors_are_rare_with_each_process_from_another_moment() {
    for (name, trial, trace) in absolute_trials() {
        // A median's rate is the nearest to what is allowed, so it takes more profiles to tell the two apart.
        let profiles = profiles() * if trial.statistic == P50 { 6 } else { 1 };
        assert_rare(&format!("{name} trace, scattered"), trial, &trace, profiles, &[Pass, Fail]);
    }
    let pairs = Trace::new(PAIRS, |row| (row[0], undisturbed(row[1] / row[2])));
    let trial = Trial { kind: PAIRED, statistic: P50, ceiling: 0.0, cases: 1, max_time: None };
    let trial = Trial { ceiling: limited_figure(trial, &pairs.whole()), max_time: usual_time(trial), ..trial };
    assert_rare("paired trace", trial, &pairs, profiles(), &[Pass, Fail]);
}

#[test]
fn a_replay_in_order_is_rarely_wrong_about_the_stretch_that_it_saw() {
    for (name, trial, mut trace) in absolute_trials() {
        let random = &mut seeded();
        trace.gap = Some(RUNS_IN_A_START);
        let outcomes: Vec<_> = (0..profiles()).flat_map(|_| trial.run(&trace, random)).collect();
        for wrong in [Pass, Fail] {
            let is_wrong = |case: &&Ending<Trace>| {
                case.decision == wrong
                    && (trial.statistic.of(&case.timings.spanned()) > trial.ceiling) == (wrong == Pass)
            };
            let rate = outcomes.iter().filter(is_wrong).count() as f64 / outcomes.len() as f64;
            assert_rate(&format!("{name} trace, in order"), trial, wrong, rate);
        }
    }
}

#[test]
fn a_replay_in_order_is_rarely_wrong_about_the_whole_recording_beyond_a_margin() {
    for (name, trial, mut trace) in absolute_trials() {
        trace.gap = Some(RUNS_IN_A_START);
        let margin = if trial.statistic == P95 { 1.45 } else { 1.2 };
        for (ceiling, wrong) in [(trial.ceiling / margin, Pass), (trial.ceiling * margin, Fail)] {
            assert_rare(&format!("{name} trace, ×{margin}"), Trial { ceiling, ..trial }, &trace, profiles(), &[wrong]);
        }
    }
}

#[test]
fn a_machines_drift_is_rarely_taken_for_a_trend_and_a_models_growth_is() {
    for (csv, runs) in [STEADY, SYSTEM].into_iter().flat_map(|csv| [12, 240, 2400].map(|runs| (csv, runs))) {
        let (trace, random) = (&mut single_process_trace(csv), &mut seeded());
        let mut rate = |growth: f64| {
            let has_trend = |_: &usize| {
                trace.start_process(random);
                let times =
                    (0..runs).map(|run| trace.run(random).own * (1.0 + growth * f64::from(run) / f64::from(runs)));
                Trend::of_times(&[times.collect()]).is_some()
            };
            (0..500).filter(has_trend).count() as f64 / 500.0
        };
        let (by_chance, when_tripling) = (rate(0.0), rate(2.0));
        println!(
            "trend in {runs} runs: by chance {:.1}%, when tripling {:.1}%",
            100.0 * by_chance,
            100.0 * when_tripling
        );
        assert!(by_chance <= 0.03 && when_tripling >= 0.6);
    }
}
