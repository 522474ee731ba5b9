//! The HTML page's two long tables for a profile: one of every layer, and one of every operator with its input shapes.
//! The reader can sort and filter both.

use itertools::Itertools;
use maud::{Markup, html};

use super::table::{Cell, Table};
use super::words::breakable;
use crate::report::types::{Layer, OpCalls, Profile, Report};
use crate::report::views::OWN_CODE;
use crate::util::display::{count, duration, number, shape, share, signed_percent};

/// Returns a count for a cell. A zero is left empty, so that the rows that do work stand out.
fn amount(value: Option<u64>) -> Option<f64> {
    value.filter(|value| *value > 0).map(|value| value as f64)
}

fn type_and_fusions(layer: &Layer) -> Option<Cell> {
    let is_fused = !layer.fused_with.is_empty();
    let content = html! {
        span data-name=(layer.r#type) { (layer.r#type) }
        @if is_fused { div.note { "also does the work of " (breakable(&layer.fusions())) } }
    };
    (is_fused || !layer.r#type.is_empty()).then(|| content.into())
}

/// Draws the table of layers, in which a layer with a failed budget is marked.
pub fn table(report: &Report, profile: &Profile) -> Markup {
    let budget_use = report.budget_use(profile);
    let mut note = "A layer's time includes the layers inside it, and its own time does not.".to_owned();
    if let Some(run) = profile.counted() {
        note += &format!(" Both are medians over all the runs. The work and the shapes are those for {}.", run.name);
    }
    Table::new("layers", &profile.layers)
        .row_class(|layer| budget_use.get(&layer.subject()).filter(|used| used.failed).map(|_| "failed"))
        .name("Layer", |layer| layer.name.clone())
        .column("Type", "name type", type_and_fusions)
        .figure("Calls", |layer| amount(Some(layer.calls)), count)
        .figure("Time", |layer| layer.median(), duration)
        .figure("Own time", |layer| layer.self_ns, duration)
        .figure("Time share", |layer| layer.share, share)
        .figure("Against baseline", |layer| Some(layer.change.as_ref()?.slowdown), signed_percent)
        .figure(
            &format!("Time{}", profile.for_counted_run()),
            |layer| profile.counted().and(layer.counted_run_ns),
            duration,
        )
        .figure("Multiply-adds", |layer| amount(layer.macs), count)
        .figure("GFLOP/s", |layer| layer.gigaflops(profile), number)
        .figure("Parameters", |layer| amount(layer.params), count)
        .text("Output shape", |layer| layer.output_shape.as_deref().map(shape).unwrap_or_default())
        .text("Source line", |layer| layer.source.clone().unwrap_or_default())
        .render(&format!("Layers ({})", profile.layers.len()), &note)
}

/// Draws the table of operators, with the slowest first.
pub fn operators(profile: &Profile) -> Markup {
    let own_code = profile.own_code_ns.map(|time| OpCalls {
        name: OWN_CODE.to_owned(),
        time_ns: Some(time),
        ..OpCalls::default()
    });
    let mut rows =
        profile.ops.iter().flat_map(|op| op.shapes.iter().map(|calls| (op.kind.as_str(), calls))).collect_vec();
    rows.sort_by(|(_, one), (_, other)| other.time_ns.unwrap_or(0.0).total_cmp(&one.time_ns.unwrap_or(0.0)));
    let title = format!("Operators{} ({})", profile.for_counted_run(), rows.len());
    rows.extend(own_code.iter().map(|calls| ("none", calls)));
    let is_timed = rows.iter().any(|(_, calls)| calls.time_ns.is_some());
    Table::new("operators", &rows)
        .name("Kind", |(kind, _)| (*kind).to_owned())
        .name("The runtime's name", |(_, calls)| calls.name.clone())
        .figure("Calls", |(_, calls)| amount(Some(calls.calls)), count)
        .figure("Time", |(_, calls)| calls.time_ns, duration)
        .text("Input shapes", |(_, calls)| calls.input_shapes.iter().map(|sizes| shape(sizes)).join(", "))
        .render(
            &title,
            if is_timed {
                "Operators are timed in only a few runs, so their times are rougher than the layers'."
            } else {
                ""
            },
        )
}
