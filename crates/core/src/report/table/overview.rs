//! The one screen that `--overview` prints for a profile. It shows the time by kind of operator, and the heaviest
//! layers by their self time. The same layer of repeated blocks is folded into one row, so that a model of any size
//! fits.

use indexmap::IndexMap;
use itertools::Itertools;

use super::cells::{cell, counted, counted_run_caption};
use super::grid::{Column, Row, Style, figure, grid, text};
use crate::model::{pattern_of, skeleton};
use crate::report::types::{Layer, Profile};
use crate::report::views::OWN_CODE;
use crate::util::display::{duration, layer_name, plural, share};

const KINDS_SHOWN: usize = 5;
const LAYERS_SHOWN: usize = 8;

const KIND_COLUMNS: [Column; 5] =
    [text("Kind", 0), figure("Time", 0), figure("Share", 0), figure("Calls", 2), figure("MACs", 1)];
const LAYER_COLUMNS: [Column; 5] =
    [text("Heaviest layers", 0), figure("Self", 0), figure("Share", 1), text("Type", 3), text("Line", 2)];

/// A row of either table, before its share is known.
struct Item {
    name: String,
    time: f64,
    /// The cells of the last two columns.
    details: [String; 2],
}

impl Item {
    fn without_details(name: &str, time: f64) -> Self {
        Self { name: name.to_owned(), time, details: Default::default() }
    }
}

/// Returns rows for the `shown` longest of `items`, and one row for the rest, which are counted as so many of `noun`.
fn top(mut items: Vec<Item>, shown: usize, noun: &str) -> Vec<Row> {
    let whole: f64 = items.iter().map(|item| item.time).sum();
    items.sort_by(|a, b| b.time.total_cmp(&a.time));
    // A row for just one other item would save no room.
    if items.len() > shown + 1 {
        let others = items.split_off(shown);
        items.push(Item::without_details(&plural(others.len(), noun), others.iter().map(|item| item.time).sum()));
    }
    let row =
        |Item { name, time, details: [one, other] }| [name, duration(time), share(time / whole), one, other].into();
    items.into_iter().map(row).collect()
}

fn kinds(profile: &Profile, style: Style) -> String {
    let kinds = profile.ops.iter().filter_map(|op| {
        let time = op.latency_ns.as_ref()?.p50;
        Some(Item { name: op.kind.clone(), time, details: [op.calls.to_string(), counted(op.macs)] })
    });
    let own_code = profile.own_code_ns.map(|time| Item::without_details(OWN_CODE, time));
    let items = kinds.chain(own_code).collect_vec();
    if items.is_empty() {
        return String::new();
    }
    let table = grid(&KIND_COLUMNS, top(items, KINDS_SHOWN, "other kind"), Vec::new(), style);
    counted_run_caption(profile, style) + &table + "\n"
}

fn layers(profile: &Profile, style: Style) -> String {
    let mut folds: IndexMap<_, Vec<&Layer>> = IndexMap::new();
    for layer in profile.layers.iter().filter(|layer| layer.self_ns > Some(0.0)) {
        folds.entry((skeleton(&layer.name), &layer.r#type, &layer.source)).or_default().push(layer);
    }
    if folds.is_empty() {
        return String::new();
    }
    let own_code = profile.total.self_ns.map(|time| Item::without_details(layer_name(""), time));
    let items = folds.values().map(|layers| fold(layers)).chain(own_code).collect();
    let caption = cell(profile.counted(), |_| style.prose("Layers over all the runs:"));
    caption + &grid(&LAYER_COLUMNS, top(items, LAYERS_SHOWN, "other"), Vec::new(), style) + "\n"
}

/// Makes one item of the same layer in several blocks, such as `layers.*.self_attn ×12`.
fn fold(layers: &[&Layer]) -> Item {
    let Layer { r#type, source, .. } = layers[0];
    let repeats = if layers.len() > 1 { format!(" ×{}", layers.len()) } else { String::new() };
    // A line says more than a type, and few terminals have room for both.
    let class = if source.is_some() { String::new() } else { r#type.clone() };
    Item {
        name: pattern_of(layers.iter().map(|layer| layer.name.as_str())) + &repeats,
        time: layers.iter().filter_map(|layer| layer.self_ns).sum(),
        details: [class, source.clone().unwrap_or_default()],
    }
}

pub fn overview(profile: &Profile, style: Style) -> String {
    kinds(profile, style) + &layers(profile, style)
}
