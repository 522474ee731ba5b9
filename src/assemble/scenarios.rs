//! The report's figures for a mix, a generation and a load.

use itertools::Itertools;

use super::latency;
use crate::measure::{Group, Measured, Series};
use crate::profile::{Phase, ProfileSpec};
use crate::quantity::Nanos;
use crate::report::{ByInput, ByPosition, Latency, Load};

const MOST_POSITIONS: usize = 128;

fn of_times(times: impl IntoIterator<Item = Nanos>) -> Option<Latency> {
    latency(&Series::of_one_process(times))
}

pub fn by_input(measured: &Measured) -> Vec<ByInput> {
    let entry = |((variable, value), group): (&(String, String), Group)| {
        Some(ByInput {
            variable: variable.clone(),
            value: value.clone(),
            runs: group.times.len(),
            slowdown: group.slowdown().map(|ratio| ratio.increase().0),
            latency_ns: of_times(group.times)?,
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
        measured.shown_runs().map(|run| (prompt(run.cue.variant) + run.cue.step / together * together, run.time));
    let entry = |(position, times): (usize, Vec<Nanos>)| {
        Some(ByPosition { position, runs: times.len(), latency_ns: of_times(times)? })
    };
    steps.into_group_map().into_iter().sorted_by_key(|(position, _)| *position).filter_map(entry).collect()
}

pub fn load(measured: &Measured) -> Option<Load> {
    let (samples, load) = (&measured.samples, measured.samples.load?);
    let serving: Nanos = samples.processes.iter().map(|process| process.serving).sum();
    let has_been_full = samples.congestion().is_none_or(|congestion| congestion.utilisation >= 1.0);
    Some(Load {
        concurrency: load.concurrency,
        rate: load.rate,
        capacity: samples
            .capacity()
            .filter(|_| has_been_full || samples.requests().all(|request| !request.was_crowded)),
        achieved_rate: samples.processes.iter().map(|process| process.completed).sum::<usize>() as f64 * 1e9
            / serving.0,
        service_ns: of_times(samples.requests().map(|request| request.service))?,
        queueing_ns: load.rate.and_then(|_| of_times(samples.requests().map(|request| request.queued))),
        lateness_ns: load.rate.and_then(|_| of_times(samples.requests().map(|request| request.late))),
    })
}
