//! Where the time went: the icicle, the changes against the baseline, and the tables.

use std::collections::HashMap;

use itertools::Itertools;
use maud::{Markup, html};

use super::{data_table, sortable};
use crate::display::{abridged, count, duration, number, shape, share, signed_percent};
use crate::model::parent_of;
use crate::report::views::OWN_CODE;
use crate::report::{Layer, Profile, Report};

/// In percent of the icicle's width.
const NARROWEST_BOX: f64 = 0.1;
const CHANGES_SHOWN: usize = 15;

pub fn icicle(report: &Report, profile: &Profile) -> Markup {
    let Some(whole) = profile.layer_sum_ns.filter(|_| !profile.layers.is_empty()) else { return html! {} };
    let budget_use = report.budget_use(profile);
    let mut in_children: HashMap<&str, f64> = HashMap::new();
    for layer in &profile.layers {
        *in_children.entry(parent_of(&layer.name).unwrap_or_default()).or_default() += layer.median().unwrap_or(0.0);
    }
    // Medians do not quite add up, so children that would overflow their parent are squeezed.
    let scale_within =
        |name: &str, time: f64, width: f64| width / time.max(in_children.get(name).copied().unwrap_or(0.0)).max(1.0);
    // For each layer: where its next child begins, and the width of a nanosecond.
    let mut cursors = HashMap::from([("", (0.0, scale_within("", whole, 100.0)))]);
    let mut boxes = Vec::new();
    for layer in &profile.layers {
        let (Some(time), Some((next, scale))) =
            (layer.median(), parent_of(&layer.name).and_then(|parent| cursors.get_mut(parent)))
        else {
            continue;
        };
        let (left, width) = (*next, time * *scale);
        *next += width;
        if width >= NARROWEST_BOX {
            cursors.insert(&layer.name, (left, scale_within(&layer.name, time, width)));
            boxes.push((layer, time, left, width, 1 + layer.name.matches('.').count()));
        }
    }
    let depth = boxes.iter().map(|(.., depth)| depth + 1).max().unwrap_or(1);
    html! {
        h3 { "Layers by time" }
        div.icicle style={ "--depth:" (depth) } {
            div style="left:0;width:100%;--d:0" { (profile.name) " " (duration(whole)) }
            @for (layer, time, left, width, depth) in boxes {
                @let failed = budget_use.get(&layer.subject()).is_some_and(|used| used.failed);
                div.failed[failed] style=(format!("left:{left:.2}%;width:{width:.2}%;--d:{depth}"))
                    title={ (layer.name) " " (layer.r#type) ": " (duration(time)) ", " (share(time / whole)) }
                    { (layer.name.rsplit('.').next().unwrap_or_default()) }
            }
        }
    }
}

pub fn changes(profile: &Profile) -> Markup {
    let Some(comparison) = &profile.baseline else { return html! {} };
    let is_new = |layer: &Layer| comparison.added_layers.contains(&layer.name);
    let added = |layer: &Layer| {
        layer.change.as_ref().map(|change| change.added_ns).or_else(|| layer.median().filter(|_| is_new(layer)))
    };
    let mut changes: Vec<(&Layer, f64)> = profile.leaves().filter_map(|layer| Some((layer, added(layer)?))).collect();
    changes.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    changes.truncate(CHANGES_SHOWN);
    changes.sort_by(|a, b| b.1.total_cmp(&a.1));
    let largest = changes.iter().map(|(_, added)| added.abs()).fold(1.0, f64::max);
    html! {
        h3 { "Change against " (comparison.source) }
        @for difference in &comparison.differences { p.note { "Differs in " (difference) } }
        div.changes {
            @for (layer, added) in changes {
                span { (layer.name) }
                div { i.slower[added > 0.0] style=(format!("width:{:.1}%", 50.0 * added.abs() / largest)) {} }
                span { (if added < 0.0 { "−" } else { "+" }) (duration(added.abs())) }
                span { (layer.change.as_ref().map_or("new".to_owned(), |change| signed_percent(change.slowdown))) }
            }
        }
        @for (label, names) in [("New layers: ", &comparison.added_layers), ("Layers gone: ", &comparison.removed_layers)] {
            @if !names.is_empty() { p.note { (label) (abridged(names)) } }
        }
    }
}

fn amount(value: Option<u64>) -> Markup {
    sortable(value.filter(|value| *value > 0).map(|value| value as f64), count)
}

pub fn table(report: &Report, profile: &Profile) -> Markup {
    let budget_use = report.budget_use(profile);
    let compared = profile.baseline.is_some();
    let rows = html! {
        @for layer in &profile.layers {
            @let used = budget_use.get(&layer.subject());
            tr class=[used.filter(|used| used.failed).map(|_| "failed")] {
                td { (layer.name) }
                td { (layer.r#type) }
                (amount(Some(layer.calls)))
                (sortable(layer.median(), duration))
                (sortable(layer.self_ns, duration))
                (sortable(layer.share, share))
                @if compared { (sortable(layer.change.as_ref().map(|change| change.slowdown), signed_percent)) }
                (amount(layer.macs))
                (amount(layer.params))
                (sortable(layer.gigaflops(), number))
                td { (layer.output_shape.as_deref().map(shape).unwrap_or_default()) }
            }
        }
    };
    let mut headings =
        vec!["Layer", "Type", "Calls", "Total", "Self", "Share", "Change", "MACs", "Params", "GFLOP/s", "Output"];
    headings.retain(|heading| compared || *heading != "Change");
    data_table("Layers", &headings, profile.layers.len(), rows)
}

pub fn operators(profile: &Profile) -> Markup {
    let mut calls: Vec<_> =
        profile.ops.iter().flat_map(|op| op.shapes.iter().map(move |calls| (&op.kind, calls))).collect();
    calls.sort_by(|a, b| b.1.time_ns.unwrap_or(0.0).total_cmp(&a.1.time_ns.unwrap_or(0.0)));
    let rows = html! {
        @for (kind, calls) in &calls {
            tr {
                td { (kind) }
                td { (calls.name) }
                (amount(Some(calls.calls)))
                (sortable(calls.time_ns, duration))
                td { (calls.input_shapes.iter().map(|sizes| shape(sizes)).join(", ")) }
            }
        }
        @if let Some(time) = profile.own_code_ns {
            tr { td { "none" } td { (OWN_CODE) } td {} (sortable(Some(time), duration)) td {} }
        }
    };
    data_table("Operators", &["Kind", "Operator", "Calls", "Time", "Argument shapes"], calls.len(), rows)
}
