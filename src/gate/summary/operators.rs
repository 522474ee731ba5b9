//! The report's operators, and the spans of one run.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{latency, middle, pooled};
use crate::count::kind;
use crate::gate::{Findings, counted};
use crate::measure::{Details, Side};
use crate::model::{Operator, lineage};
use crate::profile::{Metric, Profile, Subject};
use crate::report::{Op, OpCalls, Span};

const SPANS_KEPT: usize = 100_000;

/// What makes two calls equal in the report.
type Key = (String, String, Vec<Vec<i64>>);

fn key(operator: &Operator) -> Key {
    (kind(operator), operator.name.clone(), operator.input_shapes())
}

pub fn operators(findings: &Findings, profile: &Profile) -> Vec<Op> {
    let (inspection, details) = (&findings.inspection, &findings.details);
    let mut columns: HashMap<Key, Vec<usize>> = HashMap::new();
    for (column, operator) in details.operators.iter().enumerate() {
        columns.entry(key(operator)).or_default().push(column);
    }
    let times_of = |columns: &[usize]| -> Vec<f64> {
        let sum = |run: &Vec<f32>| columns.iter().filter_map(|column| run.get(*column)).copied().map(f64::from).sum();
        details.operator_times.iter().map(sum).collect()
    };

    let keys: Vec<Key> = inspection.operators.iter().map(key).collect();
    let mut kinds: IndexMap<&str, IndexMap<&Key, u64>> = IndexMap::new();
    for key in inspection.calls.iter().filter(|call| call.depth == 0).map(|call| &keys[call.operator]) {
        *kinds.entry(&key.0).or_default().entry(key).or_default() += 1;
    }
    let op = |(kind, calls): (&str, IndexMap<&Key, u64>)| {
        let subject = Subject::Op(kind.to_owned());
        let columns_of = |key: &Key| columns.get(key).cloned().unwrap_or_default();
        // Operators are sampled with the rest only where they have budgets.
        let mut times = pooled(|view| findings.samples.times(Side::Model, &subject, view, false));
        if times.is_empty() {
            times = times_of(&calls.keys().flat_map(|key| columns_of(key)).collect::<Vec<_>>());
        }
        let shapes = calls.iter().map(|(key @ (_, name, input_shapes), calls)| OpCalls {
            name: name.clone(),
            input_shapes: input_shapes.clone(),
            calls: *calls,
            time_ns: middle(&times_of(&columns_of(key))).map(f64::round),
        });
        Op {
            kind: kind.to_owned(),
            calls: calls.values().sum(),
            latency_ns: latency(times),
            macs: counted::value(findings, profile, &subject, Metric::Macs).ok(),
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
    for (layer, operator, nanos) in &details.timeline {
        let nanos = nanos.round();
        let mut path: Vec<&str> = lineage(layer).collect();
        path.reverse();
        let shared = open.iter().zip(&path).take_while(|(span, name)| spans[**span].name == **name).count();
        open.truncate(shared);
        let begin = |name: String, operator, duration_ns| Span { name, operator, start_ns: now, duration_ns };
        for name in &path[shared..] {
            open.push(spans.len());
            spans.push(begin((*name).to_owned(), false, 0.0));
        }
        spans.extend(operator.map(|operator| begin(kind(&details.operators[operator]), true, nanos)));
        open.iter().for_each(|span| spans[*span].duration_ns += nanos);
        now += nanos;
    }
    spans.truncate(SPANS_KEPT);
    spans
}
