//! The terminal's table of every layer, for `--table`. The layers are indented as a tree, each with its times, its
//! counts and how much of its budget it uses. A note below explains why the layers' sum differs from the total.

use super::cells::{cell, counted, sum_and_total};
use super::grid::{Column, Row, Style, figure, grid, text};
use crate::report::types::{Layer, Profile, Report};
use crate::util::display::{duration, number, percent, shape, share, signed_percent};

/// The index of "Total" in `COLUMNS`.
const TOTAL_COLUMN: usize = 3;
const COLUMNS: [Column; 15] = [
    text("Layer", 0),
    text("Type", 4),
    figure("Calls", 6),
    figure("Total", 0),
    figure("Self", 2),
    figure("Share", 1),
    figure("Change", 1),
    figure("Heaviest run", 3),
    figure("MACs", 3),
    figure("Params", 5),
    figure("GFLOP/s", 7),
    text("Output", 8),
    figure("Budget", 0),
    text("Fused with", 3),
    text("Line", 9),
];

pub fn layers(report: &Report, profile: &Profile, style: Style) -> String {
    if profile.layers.is_empty() {
        return String::new();
    }
    let budget_use = report.budget_use(profile);
    let row = |layer: &Layer| {
        let used = budget_use.get(&layer.subject());
        let cells = [
            "  ".repeat(layer.name.matches('.').count()) + layer.name.rsplit('.').next().unwrap_or_default(),
            layer.r#type.clone(),
            cell((layer.calls > 0).then_some(layer.calls), |calls| calls.to_string()),
            cell(layer.median(), duration),
            cell(layer.self_ns, duration),
            cell(layer.share, share),
            cell(layer.change.as_ref(), |change| signed_percent(change.slowdown)),
            cell(profile.counted().and(layer.counted_run_ns), duration),
            counted(layer.macs),
            counted(layer.params),
            cell(layer.gigaflops(profile), number),
            cell(layer.output_shape.as_deref(), shape),
            cell(used, |used| used.describe()),
            layer.fusions(),
            layer.source.clone().unwrap_or_default(),
        ];
        Row { alarming: used.is_some_and(|used| used.failed), ..cells.into() }
    };
    let footer = sum_and_total(profile.layer_sum_ns, profile.median(), TOTAL_COLUMN);
    let caption = cell(profile.counted(), |run| {
        style.prose(&format!(
            "Total, Self and Share are over all the runs. MACs and shapes are of the heaviest run, that for {}:",
            run.name
        ))
    });
    caption
        + &grid(&COLUMNS, profile.layers.iter().map(row).collect(), footer, style)
        + &note_on_the_sum(profile, style)
        + "\n"
}

/// Explains the gap between the sum of the layers and the total, and says how much of the sum is in no layer.
fn note_on_the_sum(profile: &Profile, style: Style) -> String {
    let Some(cost) = profile.probe_cost else { return String::new() };
    let outermost = profile.layers.iter().filter(|layer| !layer.name.contains('.'));
    let own = profile.layer_sum_ns.unwrap_or(0.0) - outermost.filter_map(Layer::median).sum::<f64>();
    let own = profile.layer_sum_ns.map(|sum| percent((own / sum * 100.0).round().max(0.0) / 100.0)).unwrap_or_default();
    style.prose(&format!(
        "Sum is from instrumented runs, and Total from uninstrumented ones. Instrumentation cost: {}; any other gap is noise. The model's own code, between its layers, is about {own} of Sum.",
        signed_percent(cost)
    ))
}
