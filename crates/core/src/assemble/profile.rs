//! Makes a profile's entry in the report, which has all that was measured of its model, whether budgeted or not.
//!
//! This file fills in the figures of the whole model, and calls its siblings for the layers, the operators, the single
//! runs and the comparison with a baseline.

use std::collections::{BTreeMap, HashMap};

use super::times::{latency, latency_with_budgeted_percentiles, rounded_ns};
use super::{comparison, layers, operators, runs, scenarios, timeline};
use crate::backend::Instrumentation;
use crate::explain::{self, Comparison};
use crate::model::{Metric, Subject};
use crate::prepare::BaselineInfo;
use crate::profile::{Allocator, ModelSource, ProfileSpec};
use crate::quantity::Nanos;
use crate::report::{Case, Contention, Histogram, Profile, Total};
use crate::samples::{Measured, OperatorTimes, Series};

/// Makes the report's entry for one profile. `comparison` is `None` unless a baseline was loaded, and `cases` are the
/// entries that have already been made for this profile's cases.
pub fn profile(
    measured: &Measured,
    spec: &ProfileSpec,
    baseline: &BaselineInfo,
    comparison: Option<&Comparison>,
    cases: &[Case],
) -> Profile {
    let Measured { samples, loaded, inspection, .. } = measured;
    let details = &measured.details.candidate;
    let times = measured.times(&Subject::Total);
    let was_timed = !times.is_empty();
    let timed_processes = samples.processes.iter().filter(|process| process.plain_runs().next().is_some());
    let self_times = measured.self_times();
    let counted_runs = measured.counted_runs();
    let operator_times = operators::operator_times(details, counted_runs.as_ref(), &self_times);
    let confidence = spec.settings.confidence.0;
    Profile {
        name: spec.name.clone(),
        sweep: spec.sweep.clone(),
        phase: spec.scenario().phase().map(|phase| phase.name().to_owned()),
        format: Some(inspection.structure.format.clone()),
        layers_untimed: measured.inspection.structure.capabilities.layers.why_untimed().cloned(),
        runtime: inspection.structure.runtime.clone(),
        cargo_profile: spec.settings.cargo_profile.clone(),
        machine: None,
        device: loaded.device.clone(),
        threads: loaded.threads,
        allocator: allocator_name(measured).to_owned(),
        samples: times.pooled().len(),
        processes: was_timed.then(|| timed_processes.count()),
        scale: measured.scale(spec).and_then(Result::ok).map_or(1.0, |scale| scale.0),
        calibration_ns: samples.workload_time().map(rounded_ns),
        total: total(measured, spec, &times, &self_times),
        by_input: scenarios::by_input(measured, spec),
        by_position: scenarios::by_position(measured, spec),
        counted_run: counted_runs.as_ref().map(scenarios::counted_run),
        load: scenarios::load(measured, spec),
        layer_sum_ns: measured.times(&Subject::Layer(String::new())).median().map(rounded_ns),
        probe_cost: instrumentation_cost(measured),
        layers: layers::layers(measured, &self_times, counted_runs.as_ref(), comparison),
        ops: operators::operators(measured, &operator_times),
        own_code_ns: time_outside_operators(measured, spec, &operator_times).map(rounded_ns),
        outputs: inspection.outputs.as_ref().map(ToString::to_string),
        load_ns: was_timed.then_some(rounded_ns(loaded.load)),
        warmup_ns: samples.processes.first().map(|process| rounded_ns(process.warmed_up.candidate.took.into())),
        contention: was_timed.then(|| contention(measured)),
        unsynchronised_ns: latency(&Series::of_one_process(details.unsynchronised.iter().copied())),
        baseline: comparison.and_then(|comparison| comparison::with_baseline(comparison, baseline, cases, confidence)),
        same_as: None,
        drift: None,
        known_drift: None,
        files_read: BTreeMap::new(),
        histogram: Histogram::of(&times.pooled()),
        runs: runs::runs(measured),
        spans: timeline::spans(details),
        warnings: [explain::warnings(measured, spec), baseline.warnings.clone()].concat(),
    }
}

/// Gathers the whole model's figure for each metric. `times` are those of its plain runs, and `self_times` has each
/// layer's time without its children's. A figure that was not measured, or cannot be counted, is `None`.
fn total(measured: &Measured, spec: &ProfileSpec, times: &Series<Nanos>, self_times: &HashMap<&str, Nanos>) -> Total {
    let Measured { samples, inspection, footprint, .. } = measured;
    let count = |metric| measured.counts.value(&Subject::Total, metric).ok();
    // The whole model is the root layer, whose name is empty.
    let self_time = self_times.get("").filter(|_| inspection.structure.capabilities.layers.are_timed());
    Total {
        throughput: inspection.items_per_run.and_then(|_| measured.throughput()).map(|rate| rate.0),
        latency_ns: latency_with_budgeted_percentiles(times, spec),
        self_ns: self_time.copied().map(rounded_ns),
        wall_ns: latency(&Series::of_one_process(samples.plain_runs().map(|run| run.wall))),
        first_run_ns: samples.first_runs().median().map(rounded_ns),
        macs: count(Metric::Macs),
        flops: count(Metric::Flops),
        params: count(Metric::Params),
        memory_bytes: count(Metric::Memory),
        resident_bytes: footprint.resident.iter().flatten().map(|resident| resident.peak).next(),
        growth_bytes: footprint.growth.iter().flatten().map(|growth| growth.bytes).next(),
        load_time_ns: Series::of_one_process(measured.load_times.iter().copied()).median().map(rounded_ns),
    }
}

/// Returns how much longer a run that times the layers takes than a plain run, as a fraction.
fn instrumentation_cost(measured: &Measured) -> Option<f64> {
    let costs = measured.samples.iterations().filter_map(|iteration| {
        let runs = &iteration.sides.candidate;
        Some((runs.get(Instrumentation::Layers)?.time / runs.get(Instrumentation::Plain)?.time).increase())
    });
    Series::of_one_process(costs).median().map(|cost| cost.0)
}

/// Returns the time that a routine or a Python model spends in its own code. It is `None` for any other model, and for
/// one that calls no operator.
fn time_outside_operators(measured: &Measured, spec: &ProfileSpec, operator_times: &OperatorTimes) -> Option<Nanos> {
    if !matches!(spec.model(), ModelSource::Routine(_) | ModelSource::Python(_)) || measured.inspection.calls.is_empty()
    {
        return None;
    }
    let outside = operator_times.uses().filter(|(_, operator, _)| operator.is_none());
    outside.map(|(.., time)| time).reduce(|sum, time| sum + time)
}

/// Names the allocator that the candidate's timed runs really had. With `auto`, that is decided while measuring.
fn allocator_name(measured: &Measured) -> &'static str {
    let mut timed = measured.samples.processes.iter().filter(|process| process.plain_runs().next().is_some());
    match measured.loaded.allocator {
        Allocator::Steady => "steady",
        _ if timed.any(|process| process.kept_heap_for_pairs) => "auto",
        _ => "system",
    }
}

/// Sums up how much other work on the machine held up the plain runs.
fn contention(measured: &Measured) -> Contention {
    let samples = &measured.samples;
    Contention {
        preemptions: samples.plain_runs().map(|run| u64::from(run.preemptions)).sum(),
        waited_ns: rounded_ns(samples.plain_runs().map(|run| run.waited).sum()),
        throttled_ns: rounded_ns(samples.processes.iter().map(|process| process.throttled).sum()),
        disturbed_runs: samples.plain_runs().filter(|run| run.disturbed).count(),
        unaccounted: measured.loaded.accounts.missing().map(str::to_owned).collect(),
    }
}
