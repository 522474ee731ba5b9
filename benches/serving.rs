//! Checks the harness's figures for served models against independent ones: the time per token, and the latencies of a
//! queue.
//!
//! Run `scripts/zoo llm onnx`, and then `cargo bench --features criterion --bench serving -- [step] [queue] [p99]`.

mod support;

use std::time::{Duration, Instant};

use criterion::Criterion;
use latency_budget::internals::{Driven, trim_heap};
use latency_budget::{Harness, Report};
use rustix::time::{ClockId, clock_gettime};
use support::ratio::{python_runner, ratio};
use support::{Project, root, zoo};

const SERVICE: Duration = Duration::from_millis(2);
const STALL: Duration = Duration::from_secs(1);
/// Each load, with the p99 of M/D/1 in service times, and the requests that place its mean within a few percent.
const QUEUES: [(f64, f64, usize); 2] = [(0.5, 4.34, 10_000), (0.8, 11.36, 60_000)];

/// By its own clock, so that it does the same work on a busy machine.
fn spin() {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = used();
    while used() - start < SERVICE {}
}

fn measure(harness: &Harness, settings: &str) -> Report {
    harness.measure(Project::new(&format!("[profile.m]\n{settings}")).file(), "m").unwrap()
}

/// Of two processes with a model this large, the one that loaded first can be the slower by several percent.
fn step_against_python() {
    let mut criterion = Criterion::default();
    for format in ["pt2", "onnx"] {
        let (path, name) = (zoo(&format!("llm/smol.{format}")), format!("a step of SmolLM2 over Python's, {format}"));
        let settings = format!("model = {path:?}\ngenerate = {{ prompt = 32, tokens = 16 }}");
        let ours = || Driven::load(root(), &settings).unwrap();
        let python = || {
            let mut step = python_runner("run_decoder.py", &[path.as_ref(), "32".as_ref(), "16".as_ref()]);
            step();
            step
        };
        let [one, other] = ["ours", "Python's"].map(|first| {
            // Or the next model would get the last one's pages from the steady allocator.
            trim_heap();
            ratio(&mut criterion, &format!("{name}, {first} loaded first"), || {
                let early = (first == "ours").then(ours);
                let (mut python, mut ours) = (python(), early.unwrap_or_else(ours));
                move |is_ours| if is_ours { ours.time().unwrap() } else { python() }
            })
            .unwrap()
        });
        println!("{name} = {:.4}, the geometric mean of both orders\n", (one * other).sqrt());
    }
}

fn queue_against_theory(harness: &Harness) {
    let settings = |routine: &str, rate: f64, requests: usize| {
        format!(
            "model.rust = '{routine}'\ncargo_profile = 'bench'\nload.rate = {rate}\nsamples = {requests}\ntotal = '1h'"
        )
    };
    for (load, p99, requests) in QUEUES {
        let rate = load / SERVICE.as_secs_f64();
        let report = measure(harness, &settings("steady", rate, requests));
        let profile = report.profile("m").unwrap_or_else(|| panic!("{}", report.cases[0].message));
        let (total, served) = (&profile.total, profile.load.as_ref().unwrap());
        let (service, latency) = (SERVICE.as_nanos() as f64, total.latency_ns.as_ref().unwrap());
        let mean = service * (1.0 + load / (2.0 * (1.0 - load)));
        println!(
            "M/D/1 at {load}, over theory: mean {:.3}, p99 {:.3}, raw wall mean {:.3}, rate {:.3}; the generator was {:.0} µs late at the median",
            latency.mean.unwrap() / mean,
            latency.p99.unwrap() / (p99 * service),
            total.wall_ns.as_ref().unwrap().mean.unwrap() / mean,
            served.achieved_rate / rate,
            served.lateness_ns.as_ref().unwrap().p50 / 1e3,
        );
    }
    let report = measure(harness, &settings("stalls", 100.0, 1000));
    let times = report.profiles[0].runs.iter().filter(|run| !run.warmup).map(|run| run.time_ns / 1e6);
    let behind: Vec<f64> = times.skip_while(|time| *time < 1e3).skip(1).take_while(|time| *time > 10.0).collect();
    let mean = behind.iter().sum::<f64>() / behind.len() as f64;
    println!(
        "a stall of 1 s at 100 a second delayed the next {} requests, by {mean:.0} ms on average; theory has 125 and 500",
        behind.len()
    );
}

fn p99_of_minilm(harness: &Harness) {
    let inputs = "inputs = [{ shape = [1, 'seq'], range = [0, 30522] }, { shape = [1, 'seq'], fill = 1 }]";
    let served =
        format!("model = {:?}\nmix.seq = [16, 16, 64, 256]\nload.concurrency = 2\n{inputs}\n", zoo("onnx/minilm.onnx"));
    let truth = measure(harness, &format!("{served}samples = 3000\ntotal = '1h'"));
    let p99 = truth.profiles[0].total.latency_ns.as_ref().unwrap().p99.unwrap();
    for factor in [2.0, 0.5] {
        let (start, report) =
            (Instant::now(), measure(harness, &format!("{served}total.latency.p99 = '{}ns'", factor * p99)));
        let (verdict, seconds) = (report.cases[0].verdict, start.elapsed().as_secs());
        println!(
            "MiniLM with two callers, at {factor} times its p99 of {:.0} ms: {verdict:?} in {seconds} s",
            p99 / 1e6
        );
    }
}

fn main() {
    let harness = Harness::new().routine("steady", |_| spin).routine("stalls", |_| {
        let mut calls = 0;
        move || {
            calls += 1;
            if calls == 400 { std::thread::sleep(STALL) } else { spin() }
        }
    });
    // A worker goes no further than this.
    let _ = harness.measure("", "");
    let is_wanted = |part: &str| support::parameters().is_empty() || support::parameters().iter().any(|it| it == part);
    is_wanted("step").then(step_against_python);
    is_wanted("queue").then(|| queue_against_theory(&harness));
    is_wanted("p99").then(|| p99_of_minilm(&harness));
}
