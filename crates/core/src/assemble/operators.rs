//! Makes the report's entry for each kind of operator, such as `conv2d`, with its calls, its time and its MACs. Within
//! a kind, the calls are listed by the operator's full name and the shapes of its inputs.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::times::{latency, rounded_ns};
use crate::model::{Metric, Operator, Subject};
use crate::protocol::Details;
use crate::quantity::Nanos;
use crate::report::{Op, OpCalls};
use crate::samples::{CountedRuns, Measured, OperatorTimes};

/// Calls that have the same key are listed together.
#[derive(PartialEq, Eq, Hash)]
struct CallKey {
    kind: String,
    name: String,
    input_shapes: Vec<Vec<i64>>,
}

impl CallKey {
    fn of(operator: &Operator) -> Self {
        Self { kind: operator.kind.clone(), name: operator.name.clone(), input_shapes: operator.input_shapes() }
    }
}

/// Divides each layer's self time among its operators. `self_times` are the layers' over all the runs.
///
/// Where runs differ, the operators are timed only on the input whose operators were counted. It is then the layers'
/// times in the `counted_runs` that are divided.
pub fn operator_times<'a>(
    details: &'a Details,
    counted_runs: Option<&CountedRuns>,
    self_times: &HashMap<&str, Nanos>,
) -> OperatorTimes<'a> {
    let divide = |times: &HashMap<&str, Nanos>| {
        OperatorTimes::new(details, |layer| times.get(layer).copied().unwrap_or_default())
    };
    match counted_runs.map(CountedRuns::self_times) {
        None => divide(self_times),
        Some(times) if times.is_empty() => OperatorTimes::as_watched(details),
        Some(times) => divide(&times),
    }
}

/// Returns an entry for each kind of operator, in the order in which the kinds first ran. Operators that other
/// operators call are left out, since their time is already in their callers'.
pub fn operators(measured: &Measured, operator_times: &OperatorTimes) -> Vec<Op> {
    // The calls were counted in one run and timed in others, so the two lists are matched by key.
    let timed_keys: Vec<CallKey> = measured.details.candidate.operators.iter().map(CallKey::of).collect();
    let uses = operator_times.uses().enumerate();
    let uses_by_key: HashMap<&CallKey, Vec<usize>> =
        uses.filter_map(|(index, (_, operator, _))| Some((&timed_keys[operator?], index))).into_group_map();
    let uses_of = |key: &CallKey| uses_by_key.get(key).cloned().unwrap_or_default();

    let inspection = &measured.inspection;
    let counted_keys: Vec<CallKey> = inspection.operators.iter().map(CallKey::of).collect();
    let mut calls_by_kind: IndexMap<&str, IndexMap<&CallKey, u64>> = IndexMap::new();
    for call in inspection.calls.iter().filter(|call| call.depth == 0) {
        let key = &counted_keys[call.operator];
        *calls_by_kind.entry(&key.kind).or_default().entry(key).or_default() += 1;
    }

    let runs_differ = measured.counted_runs().is_some();
    let entry = |(kind, calls): (&str, IndexMap<&CallKey, u64>)| {
        let subject = Subject::Op(kind.to_owned());
        // A kind has samples of its own only if it has a budget. Those are from every input, so they do not go with
        // the shapes below where runs differ.
        let mut times = measured.times(&subject);
        if times.is_empty() || runs_differ {
            times = operator_times.runs(&calls.keys().flat_map(|key| uses_of(key)).collect_vec());
        }
        let shapes = calls.iter().map(|(key, calls)| OpCalls {
            name: key.name.clone(),
            input_shapes: key.input_shapes.clone(),
            calls: *calls,
            time_ns: operator_times.runs(&uses_of(key)).median().map(rounded_ns),
        });
        Op {
            kind: kind.to_owned(),
            calls: calls.values().sum(),
            latency_ns: latency(&times),
            macs: measured.counts.value(&subject, Metric::Macs).ok(),
            shapes: shapes.collect(),
        }
    };
    calls_by_kind.into_iter().map(entry).collect()
}
