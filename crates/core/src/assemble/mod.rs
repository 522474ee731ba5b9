//! From measurements and outcomes to their entries in the report, which has plain numbers.

mod cases;
mod comparison;
mod layers;
mod operators;
mod runs;
mod scenarios;

use statrs::statistics::{Data, OrderStatistics, Statistics};

pub use cases::case;

use crate::backend::Instrumentation;
use crate::explain::{self, Comparison};
use crate::model::{Metric, Subject};
use crate::prepare::BaselineInfo;
use crate::profile::{Allocator, ModelSource, ProfileSpec};
use crate::quantity::Nanos;
use crate::report::{Case, Contention, Histogram, Latency, Profile, Total};
use crate::samples::{Measured, Series};
use crate::stats::Statistic;

pub fn profile(
    measured: &Measured,
    spec: &ProfileSpec,
    baseline: &BaselineInfo,
    comparison: Option<&Comparison>,
    cases: &[Case],
) -> Profile {
    let (samples, loaded, inspection) = (&measured.samples, &measured.loaded, &measured.inspection);
    let times = measured.times(&Subject::Total);
    let timed = !times.is_empty();
    let count = |metric| measured.counts.value(&Subject::Total, metric).ok();
    let instrumented = samples.iterations().filter_map(|iteration| {
        let slots = &iteration.sides.candidate;
        Some((slots.get(Instrumentation::Layers)?.time / slots.get(Instrumentation::Plain)?.time).increase())
    });
    let is_routine = matches!(spec.model(), ModelSource::Routine(_));
    let (details, self_times) = (&measured.details.candidate, measured.self_times());
    let counted_runs = measured.counted_runs();
    let operator_times = operators::times(details, counted_runs.as_ref(), &self_times);
    let own_code = operator_times.uses().filter(|(_, operator, _)| operator.is_none()).map(|(.., time)| time);
    let own_code = own_code.reduce(|sum, time| sum + time);
    Profile {
        name: spec.name.clone(),
        sweep: spec.sweep.clone(),
        phase: spec.scenario().phase().map(|phase| phase.name().to_owned()),
        format: Some(inspection.structure.format.clone()),
        runtime: inspection.structure.runtime.clone(),
        cargo_profile: spec.settings.cargo_profile.clone(),
        machine: None,
        device: loaded.device.clone(),
        threads: loaded.threads,
        allocator: allocator(measured).to_owned(),
        samples: times.pooled().len(),
        processes: timed.then(|| samples.processes.iter().filter(|it| it.plain_runs().next().is_some()).count()),
        scale: measured.scale(spec).and_then(Result::ok).map_or(1.0, |scale| scale.0),
        calibration_ns: samples.workload_time().map(whole),
        total: Total {
            throughput: inspection.items_per_run.and_then(|_| measured.throughput()).map(|rate| rate.0),
            latency_ns: latency_with_budgeted_percentiles(&times, spec),
            self_ns: self_times
                .get("")
                .copied()
                .filter(|_| inspection.structure.capabilities.layers.are_timed())
                .map(whole),
            wall_ns: latency(&Series::of_one_process(samples.plain_runs().map(|run| run.wall))),
            first_run_ns: samples.first_runs().median().map(whole),
            macs: count(Metric::Macs),
            flops: count(Metric::Flops),
            params: count(Metric::Params),
            memory_bytes: count(Metric::Memory),
            resident_bytes: measured.footprint.resident.iter().flatten().map(|resident| resident.peak).next(),
            growth_bytes: measured.footprint.growth.iter().flatten().map(|growth| growth.bytes).next(),
            load_time_ns: Series::of_one_process(measured.load_times.iter().copied()).median().map(whole),
        },
        by_input: scenarios::by_input(measured, spec),
        by_position: scenarios::by_position(measured, spec),
        counted_run: counted_runs.as_ref().map(scenarios::counted_run),
        load: scenarios::load(measured, spec),
        layer_sum_ns: measured.times(&Subject::Layer(String::new())).median().map(whole),
        probe_cost: Series::of_one_process(instrumented).median().map(|cost| cost.0),
        layers: layers::layers(measured, &self_times, counted_runs.as_ref(), comparison),
        ops: operators::operators(measured, &operator_times),
        own_code_ns: own_code.filter(|_| is_routine && !inspection.calls.is_empty()).map(whole),
        outputs: inspection.outputs.as_ref().map(ToString::to_string),
        load_ns: timed.then_some(whole(loaded.load)),
        warmup_ns: samples.processes.first().map(|process| whole(process.warmed_up.candidate.took.into())),
        contention: timed.then(|| contention(measured)),
        unsynchronised_ns: latency(&Series::of_one_process(details.unsynchronised.iter().copied())),
        baseline: comparison.and_then(|it| comparison::compare(it, baseline, cases, spec.settings.confidence.0)),
        same_as: None,
        histogram: Histogram::of(&times.pooled()),
        runs: runs::runs(measured),
        spans: operators::spans(details),
        warnings: [explain::warnings(measured, spec), baseline.warnings.clone()].concat(),
    }
}

/// The one that the model's own runs had.
fn allocator(measured: &Measured) -> &'static str {
    let mut timed = measured.samples.processes.iter().filter(|process| process.plain_runs().next().is_some());
    match measured.loaded.allocator {
        Allocator::Steady => "steady",
        _ if timed.any(|process| process.keeps_heap) => "auto",
        _ => "system",
    }
}

fn whole(time: Nanos) -> f64 {
    time.0.round()
}

fn latency(times: &Series<Nanos>) -> Option<Latency> {
    let mut times = Data::new(times.pooled());
    let runs = times.len();
    let mean = (runs > 0).then(|| times.iter().mean().round())?;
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

/// A failure quotes its percentile however few runs an input had, so the tables must have it too.
fn latency_with_budgeted_percentiles(times: &Series<Nanos>, spec: &ProfileSpec) -> Option<Latency> {
    let if_budgeted = |statistic: Statistic| {
        spec.budgets.get(&(Subject::Total, Metric::Latency(statistic)))?.as_ref()?;
        times.statistic(statistic).map(whole)
    };
    let mut latency = latency(times)?;
    latency.p99 = latency.p99.or_else(|| if_budgeted(Statistic::P99));
    latency.p99_9 = latency.p99_9.or_else(|| if_budgeted(Statistic::P99_9));
    Some(latency)
}

fn contention(measured: &Measured) -> Contention {
    let samples = &measured.samples;
    Contention {
        preemptions: samples.plain_runs().map(|run| u64::from(run.preemptions)).sum(),
        waited_ns: whole(samples.plain_runs().map(|run| run.waited).sum()),
        throttled_ns: whole(samples.processes.iter().map(|process| process.throttled).sum()),
        disturbed_runs: samples.plain_runs().filter(|run| run.disturbed).count(),
        unaccounted: measured.loaded.accounts.missing().map(str::to_owned).collect(),
    }
}
