//! The terminal's two tables of operators, for `--table`. The first has a row for each operator and its input shapes,
//! and the second a row for each kind of operator. Both are sorted by time, and end with a note on why their sum
//! differs from the total.

use itertools::Itertools;

use super::cells::{cell, counted, counted_run_caption, sum_and_total};
use super::grid::{Column, Row, Style, figure, grid, text};
use crate::model::{PACKAGE_FORMAT, Subject};
use crate::report::types::{Op, OpCalls, Profile, Report};
use crate::report::views::OWN_CODE;
use crate::util::display::{duration, shape, share};

/// The index of "Duration" in both tables.
const DURATION_COLUMN: usize = 1;
const CALL_COLUMNS: [Column; 7] = [
    text("Operator", 0),
    figure("Duration", 0),
    figure("Percent", 1),
    text("Device", 4),
    figure("Count", 2),
    text("Kind", 5),
    text("Argument shapes", 3),
];
const KIND_COLUMNS: [Column; 6] = [
    text("Kind", 0),
    figure("Duration", 0),
    figure("Percent", 1),
    figure("Count", 2),
    figure("MACs", 3),
    figure("Budget", 0),
];

/// Returns a table of `items`, each of which comes with its time, with the longest first. `row` makes an item's row
/// from the item, the cell of its time, and the cell of its part of the sum.
fn by_time<T>(
    profile: &Profile,
    columns: &[Column],
    mut items: Vec<(Option<f64>, T)>,
    row: impl Fn(T, String, String) -> Row,
    style: Style,
) -> String {
    items.sort_by(|(one, _), (other, _)| other.unwrap_or(0.0).total_cmp(&one.unwrap_or(0.0)));
    let sum: Option<f64> = items.iter().map(|(time, _)| *time).chain(profile.own_code_ns.map(Some)).sum();
    let percent = |time: Option<f64>| cell(time.zip(sum), |(time, sum)| share(time / sum));
    let own_code = profile.own_code_ns.map(|time| [OWN_CODE.to_owned(), duration(time), percent(Some(time))].into());
    let rows = items.into_iter().map(|(time, item)| row(item, cell(time, duration), percent(time))).chain(own_code);
    let total = profile.median_of_counted_run();
    let note = sum.zip(total).and_then(|(sum, total)| note_on_the_gap(profile, total - sum));
    let table = grid(columns, rows.collect(), sum_and_total(sum, total, DURATION_COLUMN), style);
    table + &cell(note, |note| style.prose(&note)) + "\n"
}

/// Explains the `gap` by which the total exceeds the operators' sum. A routine's own code has a row, and needs no note.
fn note_on_the_gap(profile: &Profile, gap: f64) -> Option<String> {
    if gap < 0.0 {
        Some(format!("Sum is {} more, which is the cost of instrumentation, and noise.", duration(-gap)))
    } else if profile.format.as_deref() == Some(PACKAGE_FORMAT) {
        Some(format!(
            "The gap of {} is the package's time between its kernels, and noise. It includes the profiling hooks, so it is \
             about the most that they add to Total.",
            duration(gap)
        ))
    } else if profile.own_code_ns.is_some() {
        None
    } else {
        Some(format!("The gap of {} is the interpreter's time between operators, and noise.", duration(gap)))
    }
}

pub fn operators(report: &Report, profile: &Profile, style: Style) -> String {
    if profile.ops.is_empty() {
        return String::new();
    }
    let calls = profile.ops.iter().flat_map(|op| op.shapes.iter().map(move |calls| (calls.time_ns, (op, calls))));
    let call_row = |(op, calls): (&Op, &OpCalls), time, percent| {
        let shapes = calls.input_shapes.iter().map(|sizes| shape(sizes)).join(", ");
        [calls.name.clone(), time, percent, profile.device.clone(), calls.calls.to_string(), op.kind.clone(), shapes]
            .into()
    };
    let budget_use = report.budget_use(profile);
    let kinds = profile.ops.iter().map(|op| (op.latency_ns.as_ref().map(|latency| latency.p50), op));
    let kind_row = |op: &Op, time, percent| {
        let used = budget_use.get(&Subject::Op(op.kind.clone()));
        let cells = [
            op.kind.clone(),
            time,
            percent,
            op.calls.to_string(),
            counted(op.macs),
            cell(used, |used| used.describe()),
        ];
        Row { alarming: used.is_some_and(|used| used.failed), ..cells.into() }
    };
    counted_run_caption(profile, style)
        + &by_time(profile, &CALL_COLUMNS, calls.collect(), call_row, style)
        + &by_time(profile, &KIND_COLUMNS, kinds.collect(), kind_row, style)
}
