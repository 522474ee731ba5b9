//! Makes a culprit's entry in the report. Besides the cause, that has the culprit's work before and after the change,
//! both as a whole and for each kind of operator, so that the page can show the two side by side.

use std::cmp::Ordering;

use itertools::Itertools;

use super::culprit::Culprit;
use super::work::{LayerWork, OperatorCall};
use crate::model::{Role, Sides};
use crate::quantity::Nanos;
use crate::report::{self, OpChange, Work};

impl<'a> Culprit<'a> {
    /// Makes the report's entry for a culprit that was ranked by time.
    pub fn to_report(&self) -> report::Culprit {
        // The baseline's time is derived, so that the two differ by just what was added. The two sides' own medians
        // need not.
        let candidate_time = self.self_time(Role::Candidate);
        let baseline_time = Nanos((candidate_time.0 - self.added).max(0.0));
        let calls = Sides {
            candidate: self.calls_scaled_to(Role::Candidate, candidate_time),
            baseline: self.calls_scaled_to(Role::Baseline, baseline_time),
        };
        let layers = self.layer_names().into_iter().map(str::to_owned).collect_vec();
        report::Culprit {
            name: self.name(),
            layers: if layers.len() > 1 { layers } else { Vec::new() },
            added_ns: self.added.round(),
            cause: Some(self.cause()),
            source: self.source().map(ToString::to_string),
            ops: changes_by_kind(&calls),
            before: self.whole_work(Role::Baseline, baseline_time, &calls.baseline),
            after: self.whole_work(Role::Candidate, candidate_time, &calls.candidate),
        }
    }

    /// Yields the work of each member that this side has.
    fn work_of(&self, side: Role) -> impl Iterator<Item = &'a LayerWork<'a>> {
        self.layers().filter_map(move |layer| layer.work_of(side))
    }

    fn self_time(&self, side: Role) -> Nanos {
        self.work_of(side).filter_map(|work| work.self_time).sum()
    }

    /// Returns the members' calls on one side, with the times that they would have if the members took `time` together.
    fn calls_scaled_to(&self, side: Role, time: Nanos) -> Vec<OperatorCall<'a>> {
        let factor = time / self.self_time(side).max(Nanos(1.0));
        let calls = self.work_of(side).flat_map(|work| &work.calls);
        calls.map(|call| OperatorCall { time: call.time.map(|time| time * factor), ..*call }).collect()
    }

    /// Sums up all the members on one side, or returns `None` if that side has none of them.
    fn whole_work(&self, side: Role, time: Nanos, calls: &[OperatorCall]) -> Option<Work> {
        self.work_of(side).next()?;
        // The calls of a block are counted, and not those of the layers inside it.
        let named = self.members.iter().filter(|member| member.layer.name == member.shown_as);
        let times_called = named.filter_map(|member| member.layer.work_of(side)).map(|work| work.times_called).sum();
        Some(Work { time_ns: Some(time.0.round()), calls: times_called, ..summarise(calls) })
    }
}

/// Sums up each kind of operator on each side. The kind that added most time comes first.
fn changes_by_kind(calls: &Sides<Vec<OperatorCall>>) -> Vec<OpChange> {
    let work_of_kind = |calls: &[OperatorCall], kind: &str| {
        let of_kind = calls.iter().copied().filter(|call| call.kind() == kind).collect_vec();
        (!of_kind.is_empty()).then(|| summarise(&of_kind))
    };
    let kinds = calls.baseline.iter().chain(&calls.candidate).map(OperatorCall::kind).unique();
    let changes = kinds.map(|kind| OpChange {
        kind: kind.to_owned(),
        before: work_of_kind(&calls.baseline, kind),
        after: work_of_kind(&calls.candidate, kind),
    });
    let time = |work: &Option<Work>| work.as_ref().and_then(|work| work.time_ns).unwrap_or(0.0);
    let added = |change: &OpChange| time(&change.after) - time(&change.before);
    changes.sorted_by(|one, other| added(other).total_cmp(&added(one))).collect()
}

/// Adds up `calls`. The shapes, dtype and layout are those of the costliest call, or of the first among equals.
fn summarise(calls: &[OperatorCall]) -> Work {
    let cost = |call: &OperatorCall| (call.time, call.macs);
    let costliest =
        calls.iter().rev().max_by(|one, other| cost(one).partial_cmp(&cost(other)).unwrap_or(Ordering::Equal));
    let inputs = costliest.map(|call| call.operator.input_tensors()).unwrap_or_default();
    Work {
        time_ns: calls.iter().map(|call| call.time).sum::<Option<Nanos>>().map(|time| time.0.round()),
        calls: calls.len() as u64,
        macs: calls.iter().map(|call| call.macs).sum::<Option<u64>>().filter(|_| !calls.is_empty()),
        input_shapes: inputs.iter().map(|input| input.shape.to_vec()).collect(),
        dtype: inputs.first().map(|input| input.dtype.to_owned()),
        layout: inputs.first().map(|input| input.layout.to_string()),
    }
}
