//! The report's operators, and the spans of one run.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::{latency, whole};
use crate::model::{Metric, Operator, Subject, lineage};
use crate::protocol::Details;
use crate::quantity::Nanos;
use crate::report::{Op, OpCalls, Span};
use crate::samples::{CountedRuns, Measured, OperatorTimes};

const SPANS_KEPT: usize = 100_000;

/// What makes two calls equal in the report.
type Key = (String, String, Vec<Vec<i64>>);

fn key(operator: &Operator) -> Key {
    (operator.kind.clone(), operator.name.clone(), operator.input_shapes())
}

/// The operators are watched in the counted run, so it is that run's layer times which they share out.
/// `self_times` are the layers' in all the runs.
pub fn times<'a>(
    details: &'a Details,
    counted_runs: Option<&CountedRuns>,
    self_times: &HashMap<&str, Nanos>,
) -> OperatorTimes<'a> {
    let sharing_out = |times: &HashMap<&str, Nanos>| {
        OperatorTimes::new(details, |layer| times.get(layer).copied().unwrap_or_default())
    };
    match counted_runs.map(CountedRuns::self_times) {
        None => sharing_out(self_times),
        Some(times) if times.is_empty() => OperatorTimes::as_watched(details),
        Some(times) => sharing_out(&times),
    }
}

pub fn operators(measured: &Measured, watched: &OperatorTimes) -> Vec<Op> {
    let inspection = &measured.inspection;
    let watched_keys: Vec<Key> = measured.details.candidate.operators.iter().map(key).collect();
    let uses =
        watched.uses().enumerate().filter_map(|(index, (_, operator, _))| Some((&watched_keys[operator?], index)));
    let columns: HashMap<&Key, Vec<usize>> = uses.into_group_map();

    let keys: Vec<Key> = inspection.operators.iter().map(key).collect();
    let mut kinds: IndexMap<&str, IndexMap<&Key, u64>> = IndexMap::new();
    for key in inspection.calls.iter().filter(|call| call.depth == 0).map(|call| &keys[call.operator]) {
        *kinds.entry(&key.0).or_default().entry(key).or_default() += 1;
    }
    let do_runs_differ = measured.counted_runs().is_some();
    let op = |(kind, calls): (&str, IndexMap<&Key, u64>)| {
        let subject = Subject::Op(kind.to_owned());
        let columns_of = |key: &Key| columns.get(key).cloned().unwrap_or_default();
        // Operators are sampled with the rest only where they have budgets, and then on every input.
        let mut times = measured.times(&subject);
        if times.is_empty() || do_runs_differ {
            times = watched.runs(&calls.keys().flat_map(|key| columns_of(key)).collect::<Vec<_>>());
        }
        let shapes = calls.iter().map(|(key @ (_, name, input_shapes), calls)| OpCalls {
            name: name.clone(),
            input_shapes: input_shapes.clone(),
            calls: *calls,
            time_ns: watched.runs(&columns_of(key)).median().map(whole),
        });
        Op {
            kind: kind.to_owned(),
            calls: calls.values().sum(),
            latency_ns: latency(&times),
            macs: measured.counts.value(&subject, Metric::Macs).ok(),
            shapes: shapes.collect(),
        }
    };
    kinds.into_iter().map(op).collect()
}

pub fn spans(details: &Details) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    // The layers that are running, outermost first, as indices into `spans`.
    let mut open: Vec<usize> = Vec::new();
    let mut now = 0.0;
    for (stretch, time) in &details.timeline {
        let ((layer, operator), nanos) = (&details.uses[*stretch], whole(*time));
        let mut path: Vec<&str> = lineage(layer).collect();
        path.reverse();
        let shared = open.iter().zip(&path).take_while(|(span, name)| spans[**span].name == **name).count();
        open.truncate(shared);
        let begin = |name: String, operator, duration_ns| Span { name, operator, start_ns: now, duration_ns };
        for name in &path[shared..] {
            open.push(spans.len());
            spans.push(begin((*name).to_owned(), false, 0.0));
        }
        spans.extend(operator.map(|operator| begin(details.operators[operator].kind.clone(), true, nanos)));
        open.iter().for_each(|span| spans[*span].duration_ns += nanos);
        now += nanos;
    }
    spans.truncate(SPANS_KEPT);
    spans
}
