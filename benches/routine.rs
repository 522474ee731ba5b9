//! What the harness adds to a routine of about 1 ms and 20 stages.
//!
//! `cargo bench -p latency-budget --no-default-features --features tracing --bench routine -- [WORKERS]`
//!
//! This program is not optimised, and its workers are. Each worker runs a bare loop just before
//! it is measured, so that both see one memory layout and the same machine drift.

mod support;

use std::hint::black_box;
use std::time::Instant;

use latency_budget::{Harness, layer};
use support::{Project, median};

const RUNS: usize = 60;
const WIDTH: usize = 128;
const STAGES: [&str; 20] =
    ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", "13", "14", "15", "16", "17", "18", "19"];

type Vector = [f32; WIDTH];

#[inline(never)]
fn stage(weights: &[Vector], mut values: Vector) -> Vector {
    for (index, row) in weights.iter().enumerate() {
        values[index % WIDTH] = row.iter().zip(&values).map(|(weight, value)| weight * value).sum();
    }
    values
}

fn run<Guard>(weights: &[Vector], mark: impl Fn(&'static str) -> Guard) -> Vector {
    STAGES.iter().fold([1.0; WIDTH], |input, name| {
        let _guard = mark(name);
        stage(black_box(weights), input)
    })
}

fn bare_nanos(weights: &[Vector]) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(run(weights, drop));
        start.elapsed().as_nanos() as f64
    };
    median((0..RUNS).map(time))
}

/// Sizes the stages for this machine. Prints the bare loop's median, which reaches the report as a warning.
fn set_up() -> Vec<Vector> {
    debug_assert!(black_box(false), "the worker is not optimised");
    let with_rows = |rows| vec![[1.0 / WIDTH as f32; WIDTH]; rows];
    let weights = with_rows((WIDTH as f64 * 1e6 / bare_nanos(&with_rows(WIDTH))) as usize);
    println!("bare {}", bare_nanos(&weights));
    weights
}

fn main() {
    let harness = Harness::new()
        .routine("layers", |_| {
            let weights = set_up();
            move || run(&weights, layer)
        })
        .routine("spans", |_| {
            let weights = set_up();
            move || run(&weights, |_| tracing::info_span!("stage").entered())
        });
    let workers = support::parameters().first().map_or(60, |workers| workers.parse().expect("a number of workers"));
    for name in ["layers", "spans"] {
        let project = Project::new(&format!("[profile.m]\nmodel.rust = '{name}'\nwarmup = 3\nsamples = {RUNS}"));
        let measure = |_| {
            let report = harness.measure(project.file(), "m").unwrap();
            let profile = report.profile("m").unwrap_or_else(|| panic!("{}", report.cases[0].message));
            let bare = profile.warnings.iter().find_map(|warning| warning.split_once("bare ")?.1.parse::<f64>().ok());
            let reported = profile.total.latency_ns.as_ref().unwrap().p50;
            [reported / 1e6, reported / bare.unwrap(), 1.0 + profile.probe_cost.unwrap()]
        };
        let figures: Vec<[f64; 3]> = (0..workers).map(measure).collect();
        let [millis, over_bare, instrumented] = [0, 1, 2].map(|column| median(figures.iter().map(|row| row[column])));
        println!(
            "20 {name}, {millis:.2} ms: reported over bare = {over_bare:.4}, instrumented over plain = {instrumented:.4}, the medians of {workers} workers"
        );
    }
}
