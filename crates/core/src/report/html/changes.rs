//! The part of the HTML page that shows where the candidate gained or lost time against its baseline. Each layer that
//! changed has a bar, which opens into a table of its work before and after. The layers that were added, removed or
//! renamed are listed below.

use itertools::Itertools;
use maud::{Markup, html};

use super::words::{breakable, with_code};
use crate::model::Sides;
use crate::report::types::{Comparison, Culprit, Profile, Work};
use crate::util::display::{abridged, count, duration, layers_name, shape, signed_duration};

/// A change that is less than this part of the largest one gets no bar, and is counted with the rest.
const WORTH_A_BAR: f64 = 0.01;

/// Draws a named bar for `added` nanoseconds, on a scale where `largest` fills half the width.
fn bar(name: &str, added: f64, largest: f64) -> Markup {
    html! {
        span.name { (breakable(name)) }
        span.bar { i.slower[added > 0.0] style=(format!("width:{:.1}%", 50.0 * added.abs() / largest)) {} }
        span.added { (signed_duration(added)) }
    }
}

/// Draws one row of a culprit's table. A cell shows both values only if they differ.
fn before_and_after(name: &str, work: Sides<&Option<Work>>) -> Markup {
    let cell = |show: fn(&Work) -> Option<String>| {
        let texts = work.map(|work| work.as_ref().and_then(show));
        if texts.baseline == texts.candidate {
            return html! { td { (texts.candidate.unwrap_or_default()) } };
        }
        let texts = texts.map(|text| text.unwrap_or("none".to_owned()));
        html! { td { (texts.baseline) " → " b { (texts.candidate) } } }
    };
    html! {
        tr {
            td { (name) }
            (cell(|work| work.time_ns.map(duration)))
            (cell(|work| (work.calls > 0).then(|| work.calls.to_string())))
            (cell(|work| work.macs.filter(|macs| *macs > 0).map(|macs| count(macs as f64))))
            (cell(|work| work.dtype.clone()))
            (cell(|work| work.layout.clone()))
            (cell(|work| Some(abridged(work.input_shapes.iter().map(|sizes| shape(sizes)))).filter(|shapes| !shapes.is_empty())))
        }
    }
}

/// Draws a culprit's bar and its table. Only the culprit at `index` zero starts open.
fn draw_culprit(culprit: &Culprit, index: usize, largest: f64) -> Markup {
    html! {
        details.change open[index == 0] {
            summary {
                (bar(&layers_name(&culprit.name, &culprit.layers), culprit.added_ns, largest))
                span.cause {
                    @if let Some(cause) = &culprit.cause { (cause) }
                    @if let Some(source) = &culprit.source { ", at " code { (breakable(source)) } }
                }
            }
            div.scroll tabindex="0" { table {
                thead { tr { @for heading in ["Before → after", "Time", "Calls", "Multiply-adds", "Data type", "Memory layout", "Input shapes"] { th { (heading) } } } }
                tbody {
                    (before_and_after("The whole layer", Sides { baseline: &culprit.before, candidate: &culprit.after }))
                    @for op in &culprit.ops { (before_and_after(&format!("Operator {}", op.kind), Sides { baseline: &op.before, candidate: &op.after })) }
                }
            } }
            @if !culprit.layers.is_empty() { p.note { "These figures are for all of " code { (abridged(&culprit.layers)) } } }
        }
    }
}

pub fn chart(comparison: &Comparison) -> Markup {
    // A report from before there were `changes` has only its ranking.
    let culprits = if comparison.unassigned_ns.is_some() { &comparison.changes } else { &comparison.ranking };
    let most = culprits.iter().map(|culprit| culprit.added_ns.abs()).fold(1.0, f64::max);
    let shown = culprits
        .iter()
        .enumerate()
        .filter(|(index, culprit)| *index == 0 || culprit.added_ns.abs() >= WORTH_A_BAR * most);
    let shown = shown.map(|(_, culprit)| culprit).collect_vec();
    let total = comparison.total.added_ns;
    let rest = total - shown.iter().map(|culprit| culprit.added_ns).sum::<f64>();
    let largest = most.max(total.abs()).max(rest.abs());
    html! {
        div.changes role="group" aria-label="The time that each layer added, without its children's" {
            @for (index, culprit) in shown.iter().enumerate() { (draw_culprit(culprit, index, largest)) }
            @if !shown.is_empty() { div.change { (bar("all the other layers together", rest, largest)) } }
            div.change.total { (bar("the whole model", total, largest)) }
        }
    }
}

/// Draws the same chart against the last release.
pub fn drift(profile: &Profile) -> Markup {
    html! {
        @if let Some(drift) = &profile.drift {
            h3 { "Time added or saved since " (with_code(&drift.source)) }
            @for difference in &drift.differences { p.note { "They differ in " (difference) } }
            (chart(drift))
        }
        @if let Some(known) = profile.describe_known_drift() { p.note { "The drift was " (known) "." } }
    }
}

pub fn changes(profile: &Profile) -> Markup {
    let Some(comparison) = &profile.baseline else { return html! {} };
    let renamed = profile.layers.iter().filter_map(|layer| {
        Some(format!("{} → {}", layer.baseline_name.as_ref().filter(|old| !old.is_empty())?, layer.name))
    });
    let lists = [
        ("New in the model: ", abridged(&comparison.added_layers)),
        ("Removed from the model: ", abridged(&comparison.removed_layers)),
        ("Renamed: ", abridged(renamed)),
    ];
    html! {
        h3 { "Time added or saved against the baseline, " (with_code(&comparison.source)) }
        @if let Some(run) = profile.counted() {
            p.note { "The times are averages over all the runs. The calls, the work and the shapes are those for " (run.name) "." }
        }
        @for difference in &comparison.differences { p.note { "They differ in " (difference) } }
        (chart(comparison))
        @for (label, names) in lists { @if !names.is_empty() { p.note { (label) code { (names) } } } }
    }
}
