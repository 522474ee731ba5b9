//! The tables of layers and operators.

use itertools::Itertools;
use maud::{Markup, html};

use super::{data_table, sortable};
use crate::display::{count, duration, number, shape, share, signed_percent};
use crate::report::views::OWN_CODE;
use crate::report::{Profile, Report};

fn amount(value: Option<u64>) -> Markup {
    sortable(value.filter(|value| *value > 0).map(|value| value as f64), count)
}

pub fn table(report: &Report, profile: &Profile) -> Markup {
    let budget_use = report.budget_use(profile);
    let compared = profile.baseline.is_some();
    let any_fused = profile.layers.iter().any(|layer| !layer.fused_with.is_empty());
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
                (sortable(layer.gigaflops(profile), number))
                td { (layer.output_shape.as_deref().map(shape).unwrap_or_default()) }
                @if any_fused { td { (layer.fusions()) } }
                td { (layer.source.as_deref().unwrap_or_default()) }
            }
        }
    };
    let mut headings = vec![
        "Layer",
        "Type",
        "Calls",
        "Total",
        "Self",
        "Share",
        "Change",
        "MACs",
        "Params",
        "GFLOP/s",
        "Output",
        "Fused with",
        "Line",
    ];
    headings.retain(|heading| (compared || *heading != "Change") && (any_fused || *heading != "Fused with"));
    data_table("Layers", &headings, profile.layers.len(), rows)
}

pub fn operators(profile: &Profile) -> Markup {
    let mut calls: Vec<_> =
        profile.ops.iter().flat_map(|op| op.shapes.iter().map(move |calls| (&op.kind, calls))).collect();
    calls.sort_by(|a, b| b.1.time_ns.unwrap_or(0.0).total_cmp(&a.1.time_ns.unwrap_or(0.0)));
    let rows = html! {
        @for (kind, calls) in &calls {
            tr data-name=(calls.name) {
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
    html! {
        (data_table("Operators", &["Kind", "Operator", "Calls", "Time", "Argument shapes"], calls.len(), rows))
        @if calls.iter().any(|(_, calls)| calls.time_ns.is_some()) {
            p.note { "An operator's time is its part of its layers' time. Few runs watch the operators, so those parts are rough." }
        }
    }
}
