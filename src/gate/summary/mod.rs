//! From what was found of a profile to its entry in the report.

mod comparison;
mod layers;
mod operators;
mod warnings;

use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::counted;
use super::measurement::Findings;
use crate::measure::{Samples, Side, View};
use crate::profile::{Allocator, Metric, Profile, Subject};
use crate::report::{self, Contention, Latency, Total};
use crate::stats::{Series, median};

const RUNS_KEPT: usize = 1000;
/// A run that waited for more than this part of its wall time is marked as disturbed.
const NOTICEABLE_WAIT: f64 = 0.05;

pub fn summarise(findings: &Findings, profile: &Profile, baseline: &str) -> report::Profile {
    let (samples, loaded) = (&findings.samples, &findings.loaded);
    let times = pooled(|view| samples.times(Side::Model, &Subject::Total, view, false));
    let timed = !times.is_empty();
    let count = |metric| counted::value(findings, profile, &Subject::Total, metric).ok();
    let probed = samples.iterations().filter_map(|iteration| {
        let runs = &iteration.models[0];
        Some(runs.layers.as_ref()?.time / runs.plain.time - 1.0)
    });
    let mut summary = report::Profile {
        name: profile.name.clone(),
        sweep: profile.sweep.clone(),
        format: Some(findings.inspection.structure.format.clone()),
        machine: None,
        device: loaded.device.clone(),
        threads: loaded.threads,
        allocator: if loaded.allocator == Allocator::Steady { "steady" } else { "system" }.to_owned(),
        samples: times.len(),
        processes: timed.then_some(samples.processes.len()),
        scale: findings.scale(profile).and_then(Result::ok).unwrap_or(1.0),
        calibration_ns: samples.reference().map(f64::round),
        total: Total {
            throughput: findings
                .inspection
                .items_per_run
                .zip(middle(&times))
                .map(|(items, time)| items as f64 * 1e9 / time),
            latency_ns: latency(times),
            wall_ns: latency(samples.plain_runs().map(|run| run.wall).collect()),
            first_run_ns: middle(&samples.first_runs().concat()),
            macs: count(Metric::Macs),
            flops: count(Metric::Flops),
            params: count(Metric::Params),
            memory_bytes: count(Metric::Memory),
        },
        layer_sum_ns: middle(&pooled(|view| samples.times(Side::Model, &Subject::Layer(String::new()), view, false))),
        probe_cost: middle(&probed.collect::<Vec<_>>()),
        layers: layers::layers(findings, profile),
        ops: operators::operators(findings, profile),
        outputs: Some(findings.inspection.outputs.to_string()),
        load_ns: timed.then_some(loaded.load),
        warmup_ns: samples.processes.first().map(|process| process.warmed_up.took.as_nanos() as f64),
        contention: timed.then(|| contention(samples)),
        unsynchronised_ns: latency(findings.details.unsynchronised.clone()),
        baseline: comparison::comparison(findings, baseline),
        runs: runs(samples),
        spans: operators::spans(&findings.details),
        warnings: Vec::new(),
    };
    summary.warnings = warnings::warnings(findings, profile, &summary);
    summary
}

/// The undisturbed runs of a series, or all of them where none is undisturbed.
fn pooled(series: impl Fn(View) -> Series) -> Vec<f64> {
    Some(series(View::Clean).concat())
        .filter(|clean| !clean.is_empty())
        .unwrap_or_else(|| series(View::AtMost).concat())
}

fn middle(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| median(values))
}

fn latency(times: Vec<f64>) -> Option<Latency> {
    let runs = times.len();
    let mean = (runs > 0).then(|| times.iter().mean().round())?;
    let mut times = Data::new(times);
    let mut quantile =
        |probability: f64, least_runs: usize| (runs >= least_runs).then(|| times.quantile(probability).round());
    Some(Latency {
        p50: quantile(0.5, 1)?,
        p90: quantile(0.9, 1),
        p95: quantile(0.95, 1),
        p99: quantile(0.99, 100),
        p99_9: quantile(0.999, 1000),
        mean: Some(mean),
        min: quantile(0.0, 1),
        max: quantile(1.0, 1),
    })
}

fn contention(samples: &Samples) -> Contention {
    Contention {
        preemptions: samples.plain_runs().map(|run| u64::from(run.preemptions)).sum(),
        waited_ns: samples.plain_runs().map(|run| run.waited).sum(),
        throttled_ns: samples.processes.iter().map(|process| process.throttled).sum(),
        disturbed_runs: samples.plain_runs().filter(|run| run.disturbed).count(),
    }
}

fn runs(samples: &Samples) -> Vec<report::Run> {
    let step = samples.iterations().count().div_ceil(RUNS_KEPT).max(1);
    let mut runs = Vec::new();
    for (index, process) in samples.processes.iter().enumerate() {
        let run =
            |time: f64, warmup, disturbed| report::Run { process: index, time_ns: time.round(), warmup, disturbed };
        let warmup = process.loaded.first_run.iter().chain(&process.warmed_up.plain_runs);
        runs.extend(warmup.take(RUNS_KEPT / 10).map(|time| run(*time, true, false)));
        let plain = process.iterations.iter().step_by(step).map(|iteration| &iteration.models[0].plain);
        runs.extend(plain.map(|plain| run(plain.time, false, plain.waited > NOTICEABLE_WAIT * plain.wall)));
    }
    runs
}
