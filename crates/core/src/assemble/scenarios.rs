//! The report's figures for a mix, a generation and a load.

use itertools::Itertools;

use super::{latency, latency_with_budgeted_percentiles};
use crate::profile::{Phase, ProfileSpec};
use crate::quantity::Nanos;
use crate::report::{ByInput, ByPosition, CountedRun, Latency, Load};
use crate::samples::{CountedRuns, Group, Measured, Series};

const MOST_POSITIONS: usize = 128;

fn of_times(times: impl IntoIterator<Item = Nanos>, spec: &ProfileSpec) -> Option<Latency> {
    latency_with_budgeted_percentiles(&Series::of_one_process(times), spec)
}

pub fn counted_run(runs: &CountedRuns) -> CountedRun {
    let times = runs.total_times();
    CountedRun { name: runs.name(), runs: times.pooled().len(), latency_ns: latency(&times) }
}

pub fn by_input(measured: &Measured, spec: &ProfileSpec) -> Vec<ByInput> {
    let entry = |((variable, value), group): (&(String, String), Group)| {
        Some(ByInput {
            variable: variable.clone(),
            value: value.clone(),
            runs: group.times.len(),
            slowdown: group.slowdown().map(|ratio| ratio.increase().0),
            latency_ns: of_times(group.times, spec)?,
        })
    };
    measured.by_input().into_iter().filter_map(entry).collect()
}

pub fn by_position(measured: &Measured, spec: &ProfileSpec) -> Vec<ByPosition> {
    let scenario = spec.scenario();
    let Some(generate) = scenario.generate.filter(|it| it.phase == Phase::Decode) else { return Vec::new() };
    let files = measured.labels.len() / scenario.mix.len().max(1);
    let prompt =
        |variant: usize| scenario.mix.get(variant / files).and_then(|it| it.generate).unwrap_or(generate).prompt;
    let together = (generate.tokens * scenario.mix.len().max(1)).div_ceil(MOST_POSITIONS);
    let steps =
        measured.shown_runs().map(|run| (prompt(run.input.variant) + run.input.step / together * together, run.time));
    let entry = |(position, times): (usize, Vec<Nanos>)| {
        Some(ByPosition { position, runs: times.len(), latency_ns: of_times(times, spec)? })
    };
    steps.into_group_map().into_iter().sorted_by_key(|(position, _)| *position).filter_map(entry).collect()
}

pub fn load(measured: &Measured, spec: &ProfileSpec) -> Option<Load> {
    let (samples, load) = (&measured.samples, measured.samples.drive.load?);
    let serving: Nanos = samples.processes.iter().map(|process| process.serving).sum();
    let has_been_full = samples.congestion().is_none_or(|congestion| congestion.utilisation >= 1.0);
    Some(Load {
        concurrency: load.concurrency,
        rate: load.rate,
        arrival_rate: samples.arrival_rate(),
        sustained_rate: measured.throughput().map(|items| items.0 / measured.mean_items()),
        capacity: samples
            .capacity()
            .filter(|_| has_been_full || samples.requests().all(|request| !request.was_crowded)),
        achieved_rate: samples.processes.iter().map(|process| process.completed).sum::<usize>() as f64 * 1e9
            / serving.0,
        service_ns: of_times(samples.requests().map(|request| request.service), spec)?,
        queueing_ns: load.rate.and_then(|_| of_times(samples.requests().map(|request| request.queued), spec)),
        lateness_ns: load.rate.and_then(|_| of_times(samples.requests().map(|request| request.late), spec)),
    })
}
