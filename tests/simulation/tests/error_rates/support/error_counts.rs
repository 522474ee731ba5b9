//! Runs many simulated profiles, and asserts that wrong verdicts are as rare as the `confidence` promises.

use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use simulation::stats::Decision::{self, Pass};
use simulation::stats::Statistic::{Mean, P50, P95};

use super::{CONFIDENCE, Synthetic, Timings, Trial};

pub const TEN_SECONDS: Option<Duration> = Some(Duration::from_secs(10));

/// The `max_time` that a profile usually gets. An automatic one goes on for minutes when the true value is at the
/// limit, which comparisons.rs simulates for fewer kinds of sample.
pub fn usual_time(trial: Trial) -> Option<Duration> {
    Some(Duration::from_secs(if trial.statistic == P95 { 35 } else { 30 }))
}

/// How many profiles each rate is measured on.
pub fn profiles() -> usize {
    std::env::var("SIMULATED_PROFILES").map_or(500, |profiles| profiles.parse().unwrap())
}

pub fn seeded() -> SmallRng {
    SmallRng::seed_from_u64(1)
}

/// The figure of these runs that the trial's limit is on. A comparison's limit is on both the typical call and the mean.
pub fn limited_figure(trial: Trial, runs: &[f64]) -> f64 {
    if trial.kind.costs.is_comparison { P50.of(runs).max(Mean.of(runs)) } else { trial.statistic.of(runs) }
}

/// The limited figure of very many runs, each in a fresh process.
pub fn true_value(timings: &Synthetic, trial: Trial) -> f64 {
    let random = &mut seeded();
    let run = |_| {
        let mut timings = timings.clone();
        timings.start_process(random);
        timings.run(random).own
    };
    limited_figure(trial, &(0..400_000).map(run).collect::<Vec<_>>())
}

/// Asserts that each of the `wrong` decisions is rare. A profile is wrongly red if any case fails. It is wrongly green
/// only if the case that is over its limit passes, and that could be any of them.
pub fn assert_rare(what: &str, trial: Trial, timings: &impl Timings, profiles: usize, wrong: &[Decision]) {
    let random = &mut seeded();
    let run = |_| trial.run(timings, random).iter().map(|case| case.decision).collect();
    let outcomes: Vec<Vec<Decision>> = (0..profiles).map(run).collect();
    for wrong in wrong {
        let errors = match wrong {
            Pass => outcomes.iter().flatten().filter(|it| **it == Pass).count() as f64 / trial.cases as f64,
            _ => outcomes.iter().filter(|profile| profile.contains(wrong)).count() as f64,
        };
        assert_rate(what, trial, *wrong, errors / profiles as f64);
    }
}

pub fn assert_rate(what: &str, trial: Trial, wrong: Decision, rate: f64) {
    let name = format!("{what}: {}, {}: false {wrong:?} {:.2}%", trial.kind.name, trial.statistic.name(), 100.0 * rate);
    println!("{name}");
    assert!(rate <= 1.0 - CONFIDENCE + 1e-9, "{name}");
}
