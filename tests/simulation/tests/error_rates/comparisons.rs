//! Comparisons with a baseline: stalls that short processes miss do not pass, minutes of interim analyses keep the
//! error rates, close cases are decided, and the intervals are not needlessly wide.

use rand::Rng;
use rand::rngs::SmallRng;
use simulation::stats::Decision::{Fail, Pass};
use simulation::stats::Statistic::P50;
use statrs::statistics::Statistics;

use crate::support::*;

/// These are like the time-sliced pairs of a small model on an idle machine.
fn quiet() -> Synthetic {
    Synthetic { spread: 0.02, process_spread: 0.008, ..Synthetic::default() }
}

fn comparison(kind: Kind, ceiling: f64) -> Trial {
    Trial { kind, statistic: P50, ceiling, cases: 1, max_time: None }
}

/// One call in every `period` stalls, counted from each process's start or by chance, and that adds `added` to the mean.
#[derive(Clone)]
struct Stalling {
    usual: Synthetic,
    period: usize,
    is_regular: bool,
    added: f64,
    calls: usize,
}

impl Timings for Stalling {
    fn start_process(&mut self, random: &mut SmallRng) {
        self.usual.start_process(random);
        // The warm-up has already made these calls.
        self.calls = 3;
    }

    fn run(&mut self, random: &mut SmallRng) -> Run {
        self.calls += 1;
        let stalls = match self.is_regular {
            true => self.calls.is_multiple_of(self.period),
            false => random.gen_bool(1.0 / self.period as f64),
        };
        let run = self.usual.run(random);
        Run { own: run.own * if stalls { 1.0 + self.added * self.period as f64 } else { 1.0 }, ..run }
    }
}

fn endings(trial: Trial, timings: &Synthetic) -> Vec<Ending<Synthetic>> {
    let random = &mut seeded();
    (0..profiles() / 2).flat_map(|_| trial.run(timings, random)).collect()
}

#[test]
fn stalls_that_put_the_mean_over_the_limit_do_not_pass() {
    let regular = [(PAIRED, 10), (PAIRED, 50), (PAIRED, 130), (PAIRED, 240), (PAIRED_LONG, 10), (PAIRED_LONG, 20)];
    let trials = regular.map(|it| (it, true)).into_iter().chain([((PAIRED, 10), false), ((PAIRED, 50), false)]);
    for ((kind, period), is_regular) in trials {
        for added in [0.031, 0.2] {
            let timings = Stalling { usual: quiet(), period, is_regular, added, calls: 0 };
            let trial = comparison(kind, 1.03);
            let what =
                format!("a stall in {period} adds {added}, {}", if is_regular { "regularly" } else { "by chance" });
            assert_rare(&what, Trial { max_time: usual_time(trial), ..trial }, &timings, profiles(), &[Pass]);
        }
    }
}

#[test]
fn minutes_of_interim_analyses_at_the_limit_keep_the_error_rates() {
    for kind in [PAIRED, PAIRED_LONG] {
        let trial = comparison(kind, true_value(&quiet(), comparison(kind, 0.0)));
        assert_rare("automatic time", trial, &quiet(), profiles(), &[Pass, Fail]);
    }
}

#[test]
fn a_close_case_is_decided_after_the_usual_time_and_one_at_its_limit_is_given_up() {
    let noisy = Synthetic { process_spread: 0.03, ..quiet() };
    for (ceiling, right) in [(1.012, Pass), (0.988, Fail)] {
        let endings = endings(comparison(PAIRED, ceiling), &noisy);
        let rate = endings.iter().map(|it| f64::from(it.decision == right)).mean();
        let longest = endings.iter().map(|it| it.took.as_secs_f64()).fold(0.0, f64::max);
        println!("1.2% from the limit: {right:?} {:.1}%, in at most {longest:.0} s", 100.0 * rate);
        assert!(rate > 0.9 && (60.0..=301.0).contains(&longest));
    }
    let seconds: Vec<f64> = endings(comparison(PAIRED, 1.0), &noisy).iter().map(|it| it.took.as_secs_f64()).collect();
    println!("at the limit: given up after a median of {:.0} s", P50.of(&seconds));
    assert!(P50.of(&seconds) < 120.0);
}

#[test]
fn an_interval_is_little_wider_than_the_error_of_its_estimate() {
    let endings = endings(Trial { max_time: TEN_SECONDS, ..comparison(PAIRED, 1.0) }, &quiet());
    let half_widths: Vec<f64> = endings.iter().map(|it| (it.interval.upper - it.interval.lower) / 2.0).collect();
    let ratio = P50.of(&half_widths) / endings.iter().map(|it| it.interval.estimate).std_dev();
    println!("half-width over the standard deviation of the estimates: {ratio:.1}");
    assert!(ratio <= 4.5);
}
