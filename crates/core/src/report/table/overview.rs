//! One screen: the time by kind of operator, and the heaviest layers with repeated blocks folded.

use indexmap::IndexMap;
use itertools::Itertools;

use super::grid::{Column, Row, Style, figure, grid, text};
use super::{cell, counted, counted_run_caption};
use crate::model::{pattern_of, skeleton};
use crate::report::views::OWN_CODE;
use crate::report::{Layer, Profile};
use crate::util::display::{duration, layer_name, plural, share};

const KINDS_SHOWN: usize = 5;
const LAYERS_SHOWN: usize = 8;

const KIND_COLUMNS: [Column; 5] =
    [text("Kind", 0), figure("Time", 0), figure("Share", 0), figure("Calls", 2), figure("MACs", 1)];
const LAYER_COLUMNS: [Column; 5] =
    [text("Heaviest layers", 0), figure("Self", 0), figure("Share", 1), text("Type", 3), text("Line", 2)];

/// The longest few of `items`, each a time and its other cells, and one row for the rest.
fn top(mut items: Vec<(f64, [String; 3])>, shown: usize, whole: f64, noun: &str) -> Vec<Row> {
    items.sort_by(|a, b| b.0.total_cmp(&a.0));
    let others = items.split_off(if items.len() > shown + 1 { shown } else { items.len() });
    let rest = (others.iter().map(|(time, _)| time).sum(), [plural(others.len(), noun), String::new(), String::new()]);
    items.extend((!others.is_empty()).then_some(rest));
    let row =
        |(time, [name, one, other]): (f64, [String; 3])| [name, duration(time), share(time / whole), one, other].into();
    items.into_iter().map(row).collect()
}

fn kinds(profile: &Profile, style: Style) -> String {
    let kinds = profile.ops.iter().filter_map(|op| {
        Some((op.latency_ns.as_ref()?.p50, [op.kind.clone(), op.calls.to_string(), counted(op.macs)]))
    });
    let own_code = profile.own_code_ns.map(|time| (time, [OWN_CODE.to_owned(), String::new(), String::new()]));
    let kinds = kinds.chain(own_code).collect_vec();
    let whole = kinds.iter().map(|(time, _)| time).sum();
    if kinds.is_empty() {
        return String::new();
    }
    counted_run_caption(profile, style)
        + &grid(&KIND_COLUMNS, top(kinds, KINDS_SHOWN, whole, "other kind"), Vec::new(), style)
        + "\n"
}

fn layers(profile: &Profile, style: Style) -> String {
    let mut folds: IndexMap<_, Vec<&Layer>> = IndexMap::new();
    for layer in profile.layers.iter().filter(|layer| layer.self_ns > Some(0.0)) {
        folds.entry((skeleton(&layer.name), &layer.r#type, &layer.source)).or_default().push(layer);
    }
    let fold = |layers: &Vec<&Layer>| {
        let times = cell((layers.len() > 1).then_some(layers.len()), |times| format!(" ×{times}"));
        let name = pattern_of(layers.iter().map(|layer| layer.name.as_str())) + &times;
        // A line says more than a type, and few terminals have room for both.
        let class = if layers[0].source.is_some() { "" } else { &layers[0].r#type };
        let cells = [name, class.to_owned(), layers[0].source.clone().unwrap_or_default()];
        (layers.iter().filter_map(|layer| layer.self_ns).sum(), cells)
    };
    let own_code = profile.total.self_ns.map(|time| (time, [layer_name("").to_owned(), String::new(), String::new()]));
    let rows: Vec<(f64, _)> = folds.values().map(fold).chain(own_code).collect();
    let whole = rows.iter().map(|(time, _)| time).sum();
    if folds.is_empty() {
        return String::new();
    }
    let caption = cell(profile.counted(), |_| style.prose("Layers over all the runs:"));
    caption + &grid(&LAYER_COLUMNS, top(rows, LAYERS_SHOWN, whole, "other"), Vec::new(), style) + "\n"
}

pub fn overview(profile: &Profile, style: Style) -> String {
    kinds(profile, style) + &layers(profile, style)
}
