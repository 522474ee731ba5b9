//! The change against the baseline: a bar for each culprit, which opens into its work before and after.

use itertools::Itertools;
use maud::{Markup, html};

use super::words::{breakable, with_code};
use crate::report::{Comparison, Culprit, Profile, Work};
use crate::util::display::{abridged, count, duration, layers_name, shape, signed_duration};

/// Smaller changes, as a part of the largest, are counted with the rest.
const WORTH_A_BAR: f64 = 0.01;

fn bar(name: &str, added: f64, largest: f64) -> Markup {
    html! {
        span.name { (breakable(name)) }
        span.bar { i.slower[added > 0.0] style=(format!("width:{:.1}%", 50.0 * added.abs() / largest)) {} }
        span.added { (signed_duration(added)) }
    }
}

fn before_and_after(name: &str, sides: [&Option<Work>; 2]) -> Markup {
    let cell = |show: fn(&Work) -> Option<String>| match sides.map(|work| work.as_ref().and_then(show)) {
        [before, after] if before == after => html! { td { (after.unwrap_or_default()) } },
        [before, after] => {
            let [before, after] = [before, after].map(|text| text.unwrap_or("none".to_owned()));
            html! { td { (before) " → " b { (after) } } }
        }
    };
    html! {
        tr {
            td { (name) }
            (cell(|work| work.time_ns.map(duration)))
            (cell(|work| (work.calls > 0).then(|| work.calls.to_string())))
            (cell(|work| work.macs.filter(|macs| *macs > 0).map(|macs| count(macs as f64))))
            (cell(|work| work.dtype.clone()))
            (cell(|work| work.layout.clone()))
            (cell(|work| Some(abridged(work.input_shapes.iter().map(|sizes| shape(sizes)))).filter(|it| !it.is_empty())))
        }
    }
}

fn culprit(culprit: &Culprit, largest: f64, is_first: bool) -> Markup {
    html! {
        details.change open[is_first] {
            summary {
                (bar(&layers_name(&culprit.name, &culprit.layers), culprit.added_ns, largest))
                span.cause { (culprit.cause) @if let Some(source) = &culprit.source { ", at " code { (breakable(source)) } } }
            }
            div.scroll tabindex="0" { table {
                thead { tr { @for heading in ["Before → after", "Time", "Calls", "Multiply-adds", "Data type", "Memory layout", "Input shapes"] { th { (heading) } } } }
                tbody {
                    (before_and_after("The whole layer", [&culprit.before, &culprit.after]))
                    @for op in &culprit.ops { (before_and_after(&format!("Operator {}", op.kind), [&op.before, &op.after])) }
                }
            } }
            @if !culprit.layers.is_empty() { p.note { "These figures are for all of " code { (abridged(&culprit.layers)) } } }
        }
    }
}

fn chart(comparison: &Comparison) -> Markup {
    // A report from before there were `changes` has only its ranking.
    let culprits = if comparison.unassigned_ns.is_some() { &comparison.changes } else { &comparison.ranking };
    let most = culprits.iter().map(|it| it.added_ns.abs()).fold(1.0, f64::max);
    let shown =
        culprits.iter().enumerate().filter(|(index, it)| *index == 0 || it.added_ns.abs() >= WORTH_A_BAR * most);
    let shown = shown.map(|(_, culprit)| culprit).collect_vec();
    let total = comparison.total.added_ns;
    let rest = total - shown.iter().map(|it| it.added_ns).sum::<f64>();
    let largest = most.max(total.abs()).max(rest.abs());
    html! {
        div.changes role="group" aria-label="The time that each layer added, without its children's" {
            @for (index, it) in shown.iter().enumerate() { (culprit(it, largest, index == 0)) }
            @if !shown.is_empty() { div.change { (bar("all the other layers together", rest, largest)) } }
            div.change.total { (bar("the whole model", total, largest)) }
        }
    }
}

pub fn changes(profile: &Profile) -> Markup {
    let Some(comparison) = &profile.baseline else { return html! {} };
    let renamed = profile
        .layers
        .iter()
        .filter_map(|it| Some(format!("{} → {}", it.baseline_name.as_ref().filter(|old| !old.is_empty())?, it.name)));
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
