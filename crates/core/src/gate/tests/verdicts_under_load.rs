//! Tests of the verdicts on a model under `load`, against queueing theory and scripted stalls.

use super::*;
use crate::report::Latency;

fn taking(millis: impl Fn(When) -> f64 + 'static) -> ScriptedMachine {
    ScriptedMachine::new(move |when| [millis(when), 0.0, 0.0])
}

fn latency(checked: &Checked) -> &Latency {
    checked.profile.as_ref().unwrap().total.latency_ns.as_ref().unwrap()
}

/// Of M/D/1, in service times, by Erlang's distribution of the wait.
fn theoretical_p99(load: f64) -> f64 {
    let within = |wait: f64| {
        let term = |served: i32| {
            let exponent = load * (f64::from(served) - wait);
            exponent.powi(served) * (-exponent).exp() / (1..=served).map(f64::from).product::<f64>()
        };
        (1.0 - load) * (0..=wait as i32).map(term).sum::<f64>()
    };
    1.0 + (0..).map(|step| f64::from(step) / 100.0).find(|wait| within(*wait) >= 0.99).unwrap()
}

#[test]
fn an_open_loop_matches_queueing_theory() {
    for (load, requests) in [(0.5, 30_000), (0.8, 200_000)] {
        let settings =
            format!("load.rate = {}\nsamples = {requests}\nmax_time = '1h'\ntotal.throughput = 1", 1000.0 * load);
        let checked = taking(|_| 1.0).check(&settings);
        let (mean, p99) = (latency(&checked).mean.unwrap() / 1e6, latency(&checked).p99.unwrap() / 1e6);
        // Pollaczek and Khinchine's formula.
        assert!((mean / (1.0 + load / (2.0 * (1.0 - load))) - 1.0).abs() < 0.05, "{mean} at {load}");
        assert!((p99 / theoretical_p99(load) - 1.0).abs() < 0.1, "{p99} at {load}");
        let report = checked.profile.unwrap().load.unwrap();
        assert!((report.achieved_rate / (1000.0 * load) - 1.0).abs() < 0.02 && report.capacity == Some(1000.0));
        assert!((report.queueing_ns.unwrap().mean.unwrap() / 1e6 + 1.0 - mean).abs() < 1e-3);
    }
}

#[test]
fn a_stall_shows_in_every_request_that_arrives_during_it() {
    let script = taking(|when| if when.run == 200 { 1000.0 } else { 1.0 });
    let checked = script.check("load.rate = 100\nsamples = 1000\ntotal = '1h'");
    let runs: Vec<f64> = checked.profile.unwrap().runs.iter().map(|run| run.time_ns / 1e6).collect();
    let stall = runs.iter().position(|time| *time >= 1000.0).unwrap();
    let behind: Vec<f64> = runs[stall + 1..].iter().copied().take_while(|time| *time > 5.0).collect();
    // A hundred arrive in that second, and a tenth more while those are served. On average they wait for half of it.
    assert!((85..140).contains(&behind.len()), "{}", behind.len());
    assert!(behind[0] > 950.0 && (400.0..600.0).contains(&crate::stats::Statistic::Mean.of(&behind)));
    assert_eq!(checked.cases[0].verdict, Pass, "a stall is no overload");
}

#[test]
fn a_rate_that_cannot_be_sustained_fails_quickly_with_the_rate_that_can() {
    for budgets in ["total.latency.p99 = '1h'", "total.throughput = 1", ""] {
        let script = taking(|_| 25.0);
        let checked = script.check(&format!("load = {{ rate = 100, concurrency = 2 }}\n{budgets}"));
        assert_eq!(verdicts(&checked), [Fail]);
        let message = &checked.cases[0].message;
        assert!(
            message.starts_with("m cannot sustain 100 requests a second: with 2 callers it serves at most 80"),
            "{message}"
        );
        assert!(script.now() < Duration::from_secs(5), "{:?}", script.now());
    }
}

#[test]
fn one_process_that_falls_behind_is_no_overload() {
    let checked = taking(|when| if when.process == 0 { 12.0 } else { 1.0 }).check("load.rate = 100\ntotal = '1s'");
    assert_eq!(verdicts(&checked), [Pass]);
}

#[test]
fn a_queue_is_never_wrongly_decided_near_its_limit() {
    let truth = 1.0 + 0.8 / 0.4;
    for seed in 0..12 {
        for (limit, wrong) in [(0.99 * truth, Pass), (1.01 * truth, Fail)] {
            let settings = format!("load.rate = 800\nseed = {seed}\nsamples = 2000\ntotal.latency.mean = '{limit}ms'");
            assert_ne!(verdicts(&taking(|_| 1.0).check(&settings)), [wrong], "seed {seed}");
        }
    }
}

#[test]
fn a_failure_under_a_rate_tells_queueing_from_service() {
    let checked = taking(|_| 10.0).check("load.rate = 50\ntotal.latency = { p50 = '100ms', p95 = '12ms' }");
    assert_eq!(verdicts(&checked), [Pass, Fail]);
    let message = &checked.cases[1].message;
    assert!(message.contains("50 requests a second for 1 caller, busy 50% of the time"), "{message}");
    assert!(message.contains("ms waiting in the queue, and 10 ms running the model"), "{message}");
}

#[test]
fn throughput_under_load_is_what_is_completed() {
    let check = |settings| taking(|_| 10.0).check(settings);
    // Each request has four items.
    let closed = check("load.concurrency = 3\ntotal.throughput = 600");
    assert_eq!((closed.cases[0].verdict, closed.cases[0].estimate.map(f64::round)), (Pass, Some(1200.0)));
    assert_eq!(verdicts(&check("load.concurrency = 3\ntotal.throughput = 2400")), [Fail]);
    assert_eq!(check("load.rate = 20\ntotal.throughput = 80").cases[0].estimate, Some(80.0));
    assert!(check("load.rate = 20\ntotal.throughput = 81").cases[0].message.contains("brings only 80 items/s"));
}

#[test]
fn callers_are_compared_with_a_baselines_and_a_queue_is_not() {
    let check = |load: &str, factor: f64| {
        let script = taking(move |when| jitter(when) * if when.baseline { 5.0 } else { 5.0 * factor });
        script.check(&format!("{load}\n{BASELINE}\ntotal.slowdown = '20%'"))
    };
    assert_eq!([1.0, 1.5].map(|factor| verdicts(&check("load.concurrency = 2", factor))), [[Pass], [Fail]]);
    assert!(check("load.rate = 20", 1.0).cases[0].message.contains("compare them with `concurrency` alone"));
}

#[test]
fn layers_are_counted_under_load_and_not_timed() {
    let checked =
        ScriptedMachine::new(|_| STEADY).check("load.concurrency = 2\nlayers.stem = { latency = '1s', params = 1000 }");
    assert_eq!(verdicts(&checked), [Error, Pass]);
    assert!(checked.cases[0].message.contains("in a profile without it"));
}
