//! Seeded simulations of the whole procedure, through the loop that the gate runs.
//! `cargo test -p simulation -- --nocapture` prints the rates.

use std::convert::Infallible;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand_distr::{Distribution, StandardNormal};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

use simulation::stats::*;

const CONFIDENCE: f64 = 0.99;
/// Of the logarithm of a run's time. Recorded timings of a shared VM have 0.14 to 0.17.
const SPREAD: f64 = 0.2;
const CORRELATIONS: [f64; 4] = [0.0, 0.5, 0.8, 0.95];
/// A 5 ms model, run plain and probed, with `max_time = "10s"`.
const COSTS: Costs = Costs { process: Duration::from_millis(600), run: Duration::from_millis(10), room: usize::MAX };
const MAX_TIME: Duration = Duration::from_secs(10);

/// Log-normal timings whose logarithms are first-order autoregressive.
struct Timings {
    level: f64,
    correlation: f64,
    processes: Vec<Vec<f64>>,
}

impl Timings {
    fn new(correlation: f64, random: &mut SmallRng) -> Self {
        Self { level: StandardNormal.sample(random), correlation, processes: vec![Vec::new()] }
    }

    fn take(&mut self, runs: usize, fresh_process: bool, random: &mut SmallRng) {
        if fresh_process {
            self.processes.push(Vec::new());
        }
        for _ in 0..runs {
            let shock: f64 = StandardNormal.sample(random);
            self.level = self.correlation * self.level + (1.0 - self.correlation.powi(2)).sqrt() * shock;
            self.processes.last_mut().unwrap().push((SPREAD * self.level).exp());
        }
    }
}

/// A profile whose cases each have timings of their own, on a clock that only counts the costs.
struct Simulated<'a> {
    cases: Vec<Timings>,
    spent: Spent,
    random: &'a mut SmallRng,
}

impl Sampler for Simulated<'_> {
    type Error = Infallible;

    fn begin(&mut self) -> Result<Costs, Infallible> {
        Ok(COSTS)
    }

    fn sample(&mut self, round: Round, _: usize) -> Result<(), Infallible> {
        let runs = (1..).find(|runs| round.is_complete(*runs, COSTS.run * *runs as u32)).unwrap();
        self.spent.elapsed += COSTS.run * runs as u32 + COSTS.process * u32::from(round.fresh_process);
        self.spent.runs += runs;
        self.spent.processes += usize::from(round.fresh_process);
        self.cases.iter_mut().for_each(|timings| timings.take(runs, round.fresh_process, self.random));
        Ok(())
    }

    fn spent(&self) -> Spent {
        self.spent
    }
}

fn true_value(statistic: Statistic) -> f64 {
    statistic
        .probability()
        .map_or(SPREAD * SPREAD / 2.0, |probability| SPREAD * Normal::standard().inverse_cdf(probability))
        .exp()
}

/// Runs one profile of `cases` cases whose true value is `ratio` times the limit.
fn run_profile(
    statistic: Statistic,
    correlation: f64,
    cases: usize,
    ratio: f64,
    max_time: Option<Duration>,
    random: &mut SmallRng,
) -> Vec<Decision> {
    let ceiling = true_value(statistic) / ratio;
    let judge = |profile: &Simulated, risks: &[f64]| {
        let check = |risk: &f64| Check { statistic, ceiling, risk: *risk, noise: Noise::ABSOLUTE };
        profile.cases.iter().zip(risks).map(|(timings, risk)| check(risk).judge(&timings.processes)).collect()
    };
    let questions = vec![Question { statistic: Some(statistic), on_total: false }; cases];
    let mut profile = Simulated {
        cases: (0..cases).map(|_| Timings::new(correlation, random)).collect(),
        spent: Spent { elapsed: Duration::ZERO, runs: 0, processes: 1 },
        random,
    };
    let design = Design { confidence: CONFIDENCE, stopping: Stopping::WhenDecided, max_time };
    let Ok(conclusion) = sample_sequentially(&mut profile, design, &questions, judge);
    conclusion.answers.into_iter().map(|assessment| assessment.unwrap().decision).collect()
}

/// Whether a one-sided t-test on 100 runs calls any of `cases` true means too high.
fn t_test_fails(correlation: f64, cases: usize, random: &mut SmallRng) -> bool {
    let critical = StudentsT::new(0.0, 1.0, 99.0).unwrap().inverse_cdf(CONFIDENCE);
    (0..cases).any(|_| {
        let mut timings = Timings::new(correlation, random);
        timings.take(100, false, random);
        let runs = &timings.processes[0];
        (runs.mean() - true_value(Statistic::Mean)) / (runs.std_dev() / 10.0) > critical
    })
}

/// The part of the cases that get the right verdict at half the limit, and at twice.
fn decided(
    statistic: Statistic,
    correlation: f64,
    cases: usize,
    max_time: Option<Duration>,
    random: &mut SmallRng,
) -> [f64; 2] {
    [(0.5, Decision::Pass), (2.0, Decision::Fail)].map(|(ratio, right)| {
        let decisions: Vec<_> = (0..1000 / cases)
            .flat_map(|_| run_profile(statistic, correlation, cases, ratio, max_time, random))
            .collect();
        decisions.iter().filter(|decision| **decision == right).count() as f64 / decisions.len() as f64
    })
}

#[test]
fn clear_cases_are_decided_within_the_default_time() {
    let random = &mut SmallRng::seed_from_u64(1);
    for statistic in [Statistic::P95, Statistic::P50, Statistic::Mean] {
        for (correlation, cases) in CORRELATIONS.into_iter().flat_map(|it| [(it, 1), (it, 200)]) {
            let rates = decided(statistic, correlation, cases, None, random);
            println!("{:>4}, {cases:>3} cases, correlation {correlation:.2}: decided {rates:.3?}", statistic.name());
            assert!(rates.iter().all(|rate| *rate >= 0.99));
        }
    }
}

fn simulate(statistic: Statistic, cases: usize, profiles: usize) {
    let random = &mut SmallRng::seed_from_u64(1);
    for correlation in CORRELATIONS {
        let at_limit: Vec<_> =
            (0..profiles).map(|_| run_profile(statistic, correlation, cases, 1.0, Some(MAX_TIME), random)).collect();
        let rate = |wrong| at_limit.iter().filter(|profile| profile.contains(&wrong)).count() as f64 / profiles as f64;
        let (false_fail, false_pass) = (rate(Decision::Fail), rate(Decision::Pass));
        let t_test =
            (0..profiles).filter(|_| t_test_fails(correlation, cases, random)).count() as f64 / profiles as f64;
        let [at_half, at_twice] = decided(statistic, correlation, cases, Some(MAX_TIME), random);
        println!(
            "{:>4}, {cases:>3} cases, correlation {correlation:.2}: false fail {false_fail:.3} (t-test {t_test:.3}), \
             false pass {false_pass:.3}, decided in 10 s at half {at_half:.3}, at twice {at_twice:.3}",
            statistic.name()
        );
        assert!(false_fail <= 1.0 - CONFIDENCE && false_pass <= 1.0 - CONFIDENCE);
    }
}

macro_rules! simulations {
    ($($name:ident: $statistic:ident, $cases:literal, $profiles:literal;)*) => {$(
        #[test]
        fn $name() {
            simulate(Statistic::$statistic, $cases, $profiles);
        }
    )*};
}

simulations! {
    one_median: P50, 1, 1000;
    one_tail: P95, 1, 1000;
    one_mean: Mean, 1, 1000;
    many_medians: P50, 200, 100;
    many_tails: P95, 200, 100;
    many_means: Mean, 200, 100;
}
