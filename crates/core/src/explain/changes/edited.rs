//! Words the cause for a layer whose calls differ from the baseline's, such as "its input went from 4 to 64".
//!
//! The layer's edits are put into groups that one phrase can describe. Groups whose calls are too quick to explain the
//! added time are dropped, and the cause is made of the phrases of the costliest that remain.

use std::cmp::Ordering;
use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::arguments::ChangedArgument;
use super::cause::{Cause, CauseScope, Origin};
use super::edits::{Difference, Edit, TensorAspect};
use super::operator_kinds;
use super::work::{LayerWork, ModelWork, OperatorCall, time_of};
use crate::model::{Sides, TensorType};
use crate::quantity::{Fraction, Nanos};
use crate::util::display::{plural, shape};

/// Calls that take less than this part of what their layer added cannot be the reason for it.
const MIN_SHARE_OF_ADDED_TIME: Fraction = Fraction(0.25);
/// A cause has at most this many phrases, and a phrase names at most this many arguments.
const MAX_PHRASES: usize = 2;
const MAX_ARGUMENTS: usize = 2;

/// What the edits of one group have in common.
#[derive(PartialEq, Eq, Hash)]
enum EditGroup<'a> {
    /// Their kinds of operator are new to the layer, or gone from it.
    NewOrGoneKinds,
    /// This kind of operator is called more or less often than before.
    CallCount(&'a str),
    /// Their calls differ in a way whose phrase has this key.
    ChangedCalls(String),
}

/// The words for some edits, with a key that leaves out their figures. These become `Cause::text` and `Cause::key`.
struct Phrase {
    key: String,
    text: String,
}

impl Phrase {
    fn without_figures(text: String) -> Self {
        Self { key: text.clone(), text }
    }
}

/// Returns the cause that a layer's `edits` make, or `None` if none of them could explain the `added` time. `origins`
/// is what `edits::trace_origins` found.
pub fn cause_from_edits<'a>(
    work: Sides<&LayerWork<'a>>,
    edits: &[Edit<'a>],
    added: Option<Nanos>,
    candidate: &ModelWork<'a>,
    origins: &HashMap<usize, usize>,
) -> Option<Cause<'a>> {
    let call_counts = work.map(|work| work.calls.iter().map(OperatorCall::kind).counts());
    let are_calls_timed = work.baseline.calls.iter().chain(&work.candidate.calls).any(|call| call.time.is_some());
    let min_time =
        added.filter(|_| are_calls_timed).map_or(Nanos::ZERO, |added| Nanos(added.0.abs()) * MIN_SHARE_OF_ADDED_TIME);
    let mut causes = group_edits(edits, &call_counts)
        .into_iter()
        .filter(|(_, edits)| time_at_stake(edits) >= min_time)
        .sorted_by(|(_, one), (_, other)| costliest_first(one, other))
        .take(MAX_PHRASES)
        .map(|(group, edits)| cause_of_group(&group, &edits, &call_counts, candidate, origins));
    let mut cause = causes.next()?;
    for other in causes {
        cause.text += &format!("; {}", other.text);
    }
    Some(cause)
}

/// `call_counts` says how often the layer calls each kind of operator.
fn group_edits<'a, 'e>(
    edits: &'e [Edit<'a>],
    call_counts: &Sides<HashMap<&str, usize>>,
) -> IndexMap<EditGroup<'a>, Vec<&'e Edit<'a>>> {
    let mut groups: IndexMap<EditGroup, Vec<&Edit>> = IndexMap::new();
    for edit in edits {
        let kind = edit.call().map_or("", |call| call.kind());
        let is_called_on_both_sides =
            call_counts.baseline.contains_key(kind) && call_counts.candidate.contains_key(kind);
        let group = match &edit.difference {
            Some(difference) => EditGroup::ChangedCalls(describe_difference(difference, edit).key),
            None if is_called_on_both_sides => EditGroup::CallCount(kind),
            None => EditGroup::NewOrGoneKinds,
        };
        groups.entry(group).or_default().push(edit);
    }
    groups
}

/// Returns the time of the edited calls, on the side where they take longer. The few runs that time operators tell how
/// long calls take far better than how much longer they have become.
fn time_at_stake(edits: &[&Edit]) -> Nanos {
    let baseline = time_of(edits.iter().flat_map(|edit| &edit.baseline));
    let candidate = time_of(edits.iter().flat_map(|edit| &edit.candidate));
    baseline.max(candidate)
}

/// Orders two sets of edits by their time, and by their MACs where the times are equal or unknown.
fn costliest_first(one: &[&Edit], other: &[&Edit]) -> Ordering {
    let macs = |edits: &[&Edit]| edits.iter().filter_map(|edit| edit.call()?.macs).sum::<u64>();
    time_at_stake(other).0.total_cmp(&time_at_stake(one).0).then(macs(other).cmp(&macs(one)))
}

fn costliest<'a, 'e>(edits: impl Iterator<Item = &'e Edit<'a>>) -> Option<&'e Edit<'a>> {
    edits.min_by(|one, other| costliest_first(&[one], &[other]))
}

fn cause_of_group<'a>(
    group: &EditGroup,
    edits: &[&Edit<'a>],
    call_counts: &Sides<HashMap<&str, usize>>,
    candidate: &ModelWork<'a>,
    origins: &HashMap<usize, usize>,
) -> Cause<'a> {
    let main_edit = costliest(edits.iter().copied()).expect("a group has an edit");
    let Phrase { key, text } = match (group, &main_edit.difference) {
        (_, Some(difference)) => describe_difference(difference, main_edit),
        (EditGroup::CallCount(kind), None) => {
            let times = plural(call_counts.candidate[kind], "time");
            let text = format!("{kind} is called {times}, not {}", call_counts.baseline[kind]);
            Phrase { key: format!("calls of {kind}"), text }
        }
        _ => describe_new_and_gone_kinds(edits),
    };
    // The line of code to show is in the candidate. It is that of its costliest call, or of where that call's input
    // first changed.
    let in_candidate = costliest(edits.iter().copied().filter(|edit| edit.candidate.is_some()));
    let call = in_candidate.and_then(|edit| edit.candidate).map(|call| call.index);
    let origin = call.and_then(|call| origins.get(&call).copied());
    let is_in_another_layer =
        |origin: &usize| call.is_some_and(|call| candidate.layer_of(call) != candidate.layer_of(*origin));
    Cause {
        details: if *group == EditGroup::NewOrGoneKinds { String::new() } else { text.clone() },
        text,
        key,
        scope: scope_of(group, main_edit),
        origin: origin
            .filter(is_in_another_layer)
            .map(|origin| Origin { kind: candidate.kind_of(origin), layer: candidate.layer_of(origin) }),
        source: origin.or(call).and_then(|call| candidate.source_of(call)),
        is_different_work: true,
    }
}

fn scope_of(group: &EditGroup, edit: &Edit) -> CauseScope {
    match (group, &edit.difference) {
        (_, Some(Difference::Kernel | Difference::Tensor { aspect: TensorAspect::Dtype, .. })) => {
            CauseScope::WholeModel
        }
        (EditGroup::NewOrGoneKinds, _) | (_, Some(Difference::Arguments(_))) => CauseScope::SameLine,
        _ => CauseScope::SameLayer,
    }
}

fn describe_difference(difference: &Difference, edit: &Edit) -> Phrase {
    match difference {
        Difference::Tensor { aspect, argument, types } => describe_tensor(*aspect, argument, types),
        Difference::Arguments(changed) => describe_arguments(changed, edit.candidate.map_or("", |call| call.kind())),
        Difference::Kernel => {
            let name = |call: Option<OperatorCall>| call.map(|call| call.operator.name.clone()).unwrap_or_default();
            Phrase::without_figures(format!("{} became {}", name(edit.baseline), name(edit.candidate)))
        }
    }
}

fn describe_tensor(aspect: TensorAspect, argument: &str, types: &Sides<TensorType>) -> Phrase {
    let Sides { candidate, baseline } = types;
    let tensor = if ["weight", "bias", "output"].contains(&argument) { argument } else { "input" };
    match aspect {
        TensorAspect::Dtype => Phrase::without_figures(format!("{} → {}", baseline.dtype, candidate.dtype)),
        TensorAspect::Layout => {
            Phrase::without_figures(format!("its {tensor} went from {} to {}", baseline.layout, candidate.layout))
        }
        TensorAspect::Shape => Phrase {
            key: tensor.to_owned(),
            text: format!("its {tensor} went from {} to {}", shape(baseline.shape), shape(candidate.shape)),
        },
    }
}

fn describe_arguments(changed: &[ChangedArgument], kind: &str) -> Phrase {
    let first = changed.first().expect("a difference in arguments has at least one");
    let key = format!("the {} of {kind}", first.name);
    let mut text = format!("{key} {}", first.describe());
    for other in changed.iter().take(MAX_ARGUMENTS).skip(1) {
        text += &format!(", and its {} {}", other.name, other.describe());
    }
    if changed.len() > MAX_ARGUMENTS {
        text += &format!(", with {}", plural(changed.len() - MAX_ARGUMENTS, "other change"));
    }
    Phrase { key, text }
}

fn describe_new_and_gone_kinds(edits: &[&Edit]) -> Phrase {
    let gone = operator_kinds::in_order(edits.iter().filter_map(|edit| edit.baseline));
    let new = operator_kinds::in_order(edits.iter().filter_map(|edit| edit.candidate));
    let text = if gone.is_empty() {
        format!("new {}", operator_kinds::list(&new))
    } else if new.is_empty() {
        format!("no more {}", operator_kinds::list(&gone))
    } else {
        format!("{} became {}", operator_kinds::list(&gone), operator_kinds::list(&new))
    };
    let sorted = |kinds: Vec<&str>| kinds.into_iter().sorted().join(" ");
    Phrase { key: format!("{} > {}", sorted(gone), sorted(new)), text }
}
