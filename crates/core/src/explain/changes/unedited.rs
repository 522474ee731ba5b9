//! Words the cause for a layer whose change no edited call explains. Such a layer does the same work at another speed,
//! or only one side has it. `edited` words the cause for the others.

use itertools::Itertools;

use super::cause::{Cause, CauseScope};
use super::operator_kinds;
use super::work::{LayerWork, ModelWork, time_of};
use crate::model::{Inspection, LineTime, Sides, SourceLine};
use crate::quantity::Nanos;
use crate::util::display::{layer_name, plural};

/// Words the cause for a layer that calls the same operators as before. It blames the `settings` that differ between
/// the two sides, if there are any.
pub fn same_work<'a>(
    work: Sides<&LayerWork<'a>>,
    added: Nanos,
    candidate: &Inspection,
    settings: &[String],
) -> Cause<'a> {
    let has_no_operators = work.candidate.calls.is_empty();
    let added_by_operators = time_of(&work.candidate.calls) - time_of(&work.baseline.calls);
    let is_outside_operators =
        has_no_operators || (candidate.structure.kind.is_code() && added_by_operators.0.abs() < added.0.abs() / 2.0);

    let called = work.map(|work| work.times_called);
    if is_outside_operators && called.baseline != called.candidate && called.baseline > 0 && called.candidate > 0 {
        let text = format!("it is called {}, not {}", plural(called.candidate as usize, "time"), called.baseline);
        return Cause { is_different_work: true, ..Cause::from_text(&text) };
    }

    let what = match (has_no_operators, is_outside_operators) {
        (true, _) => "its own code is",
        (false, true) => "its code between the operators is",
        (false, false) => "the same work runs",
    };
    let pace = if added < Nanos::ZERO { "faster" } else { "slower" };
    let circumstance = if !settings.is_empty() {
        format!(", with {}", settings.join(" and "))
    } else if !is_outside_operators && are_weights_suspect(work, added) {
        ", on other weights".to_owned()
    } else {
        String::new()
    };
    let scope = if settings.is_empty() { CauseScope::SameLayer } else { CauseScope::WholeModel };
    let source = line_that_grew_most(work).filter(|_| is_outside_operators && added > Nanos::ZERO);
    Cause { scope, source, ..Cause::from_text(&format!("{what} {pace}{circumstance}")) }
}

/// Returns the line of the layer's own Python whose time has grown most. A line is known by its code, since an edit
/// moves the lines below it.
fn line_that_grew_most<'a>(work: Sides<&LayerWork<'a>>) -> Option<&'a SourceLine> {
    let growth = |line: &LineTime| {
        let earlier = work.baseline.lines.iter().find(|old| old.text == line.text);
        line.time.0 - earlier.map_or(0.0, |old| old.time.0)
    };
    work.candidate.lines.iter().max_by(|one, other| growth(one).total_cmp(&growth(other))).map(|line| &line.source)
}

/// Returns whether the layer's weights changed, and its time did by more than half. Weights change in most pull
/// requests, so they are not blamed for what could be noise.
fn are_weights_suspect(work: Sides<&LayerWork>, added: Nanos) -> bool {
    let weights = work.map(|work| work.fingerprints.iter().copied().sorted().collect_vec());
    weights.baseline != weights.candidate && work.baseline.self_time.is_some_and(|time| added.0.abs() > time.0 / 2.0)
}

/// Words the cause for a layer that `model` has fused into other layers' kernels, as `phrase` followed by their names.
/// It returns `None` if the layer is not fused there.
pub fn fusion<'a>(phrase: &str, model: &Inspection, layer: &str) -> Option<Cause<'a>> {
    let hosts = model.hosts_of(layer);
    if layer.is_empty() || hosts.is_empty() {
        return None;
    }
    let text = format!("{phrase} {}", hosts.iter().map(|host| layer_name(host)).join(" and "));
    Some(Cause { key: phrase.to_owned(), details: text.clone(), text, is_different_work: true, ..Cause::default() })
}

/// Words the cause for a layer that only one side has, such as "new layer (Linear)".
pub fn whole_layer<'a>(phrase: &str, class: &str) -> Cause<'a> {
    Cause { key: phrase.to_owned(), text: with_class(phrase, class), is_different_work: true, ..Cause::default() }
}

/// Words the cause for a container that only the candidate has, around layers that both sides have. Its line of code is
/// that of its slowest call.
pub fn added_wrapper<'a>(wrapper: &LayerWork, class: &str, candidate: &ModelWork<'a>) -> Cause<'a> {
    let work = operator_kinds::of_layer(wrapper).unwrap_or_else(|| "its own code".to_owned());
    let timed_calls = wrapper.calls.iter().filter_map(|call| Some((call.index, call.time?)));
    let slowest = timed_calls.max_by(|(_, one), (_, other)| one.0.total_cmp(&other.0));
    Cause {
        text: format!("{} adds {work}", with_class("a wrapper", class)),
        source: slowest.and_then(|(call, _)| candidate.source_of(call)),
        ..whole_layer("a wrapper", class)
    }
}

/// Words the cause for a container that only the baseline has, around layers that both sides have.
pub fn removed_wrapper<'a>(wrapper: &LayerWork, class: &str) -> Cause<'a> {
    let work = operator_kinds::of_layer(wrapper).unwrap_or_else(|| "own code".to_owned());
    Cause {
        text: format!("{} is gone, with its {work}", with_class("a wrapper", class)),
        ..whole_layer("a wrapper is gone", class)
    }
}

fn with_class(noun: &str, class: &str) -> String {
    if class.is_empty() { noun.to_owned() } else { format!("{noun} ({class})") }
}
