//! Makes the parts of a profile's report that depend on how its model was driven. A `mix` of inputs gets the latency of
//! each input, `generate` gets it by the token's position, and `load` gets the rates and the times of its queue.

use itertools::Itertools;

use super::times::{latency, latency_with_budgeted_percentiles};
use crate::profile::{Phase, ProfileSpec};
use crate::quantity::Nanos;
use crate::report::{ByInput, ByPosition, CountedRun, Latency, Load};
use crate::samples::{CountedRuns, Group, Measured, Series};

/// In a long generation, neighbouring positions are pooled so that the report has about this many at most.
const MAX_POSITIONS: usize = 128;

fn latency_of(times: impl IntoIterator<Item = Nanos>, spec: &ProfileSpec) -> Option<Latency> {
    latency_with_budgeted_percentiles(&Series::of_one_process(times), spec)
}

/// Describes the runs that did the same work as the one whose shapes and counts the report shows.
pub fn counted_run(runs: &CountedRuns) -> CountedRun {
    let times = runs.total_times();
    CountedRun { name: runs.name(), runs: times.pooled().len(), latency_ns: latency(&times) }
}

/// Returns the latency, and any slowdown, for each value of each variable in which the inputs differ.
pub fn by_input(measured: &Measured, spec: &ProfileSpec) -> Vec<ByInput> {
    let entry = |((variable, value), group): (&(String, String), Group)| {
        Some(ByInput {
            variable: variable.clone(),
            value: value.clone(),
            runs: group.times.len(),
            slowdown: group.slowdown().map(|ratio| ratio.increase().0),
            latency_ns: latency_of(group.times, spec)?,
        })
    };
    measured.by_input().into_iter().filter_map(entry).collect()
}

/// Returns the latency of a generated token by its position, which counts from the start of the prompt. The result is
/// empty unless the profile times the decode phase of a generation.
pub fn by_position(measured: &Measured, spec: &ProfileSpec) -> Vec<ByPosition> {
    let scenario = spec.scenario();
    let Some(generate) = scenario.generate.filter(|generate| generate.phase == Phase::Decode) else {
        return Vec::new();
    };
    // Each entry of a mix may have its own length of prompt, and has one variant for each input file.
    let mix_entries = scenario.mix.len().max(1);
    let variants_of_an_entry = measured.labels.len() / mix_entries;
    let prompt_length = |variant: usize| {
        let entry = scenario.mix.get(variant / variants_of_an_entry);
        entry.and_then(|entry| entry.generate).unwrap_or(generate).prompt
    };
    let steps_pooled = (generate.tokens * mix_entries).div_ceil(MAX_POSITIONS);
    let positioned_times = measured.shown_runs().map(|run| {
        let first_step_of_pool = run.input.step / steps_pooled * steps_pooled;
        (prompt_length(run.input.variant) + first_step_of_pool, run.time)
    });
    let entry = |(position, times): (usize, Vec<Nanos>)| {
        Some(ByPosition { position, runs: times.len(), latency_ns: latency_of(times, spec)? })
    };
    let times_by_position = positioned_times.into_group_map();
    times_by_position.into_iter().sorted_by_key(|(position, _)| *position).filter_map(entry).collect()
}

/// Returns the figures of a profile under `load`, or `None` if it has none or no request was served.
pub fn load(measured: &Measured, spec: &ProfileSpec) -> Option<Load> {
    let samples = &measured.samples;
    let load = samples.drive.load?;
    let serving_time: Nanos = samples.processes.iter().map(|process| process.serving).sum();
    let completed: usize = samples.processes.iter().map(|process| process.completed).sum();
    // Callers that compete for the CPUs slow each other, so their capacity is known only once all have been busy.
    let has_been_full = samples.congestion().is_none_or(|congestion| congestion.utilisation >= 1.0);
    let is_capacity_known = has_been_full || samples.requests().all(|request| !request.was_crowded);
    Some(Load {
        concurrency: load.concurrency,
        rate: load.rate,
        arrival_rate: samples.arrival_rate(),
        sustained_rate: measured.throughput().map(|items| items.0 / measured.mean_items()),
        capacity: samples.capacity().filter(|_| is_capacity_known),
        achieved_rate: completed as f64 * 1e9 / serving_time.0,
        service_ns: latency_of(samples.requests().map(|request| request.service), spec)?,
        // Without a `rate`, each caller starts a request when its last one ends, so there is no queue.
        queueing_ns: load.rate.and_then(|_| latency_of(samples.requests().map(|request| request.queued), spec)),
        lateness_ns: load.rate.and_then(|_| latency_of(samples.requests().map(|request| request.late), spec)),
    })
}
