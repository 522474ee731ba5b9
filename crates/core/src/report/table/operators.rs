//! Operators by time, and by kind.

use itertools::Itertools;

use super::grid::{Column, Row, Style, figure, grid, text};
use super::{cell, counted, counted_run_caption, sum_and_total};
use crate::model::Subject;
use crate::report::views::OWN_CODE;
use crate::report::{Profile, Report};
use crate::util::display::{duration, shape, share};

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

/// A table of `items`, longest first, each given its part of the sum.
fn by_time<T>(
    profile: &Profile,
    columns: &[Column],
    mut items: Vec<(Option<f64>, T)>,
    row: impl Fn(T, String, String) -> Row,
    style: Style,
) -> String {
    items.sort_by(|a, b| b.0.unwrap_or(0.0).total_cmp(&a.0.unwrap_or(0.0)));
    let sum: Option<f64> = items.iter().map(|(time, _)| *time).chain(profile.own_code_ns.map(Some)).sum();
    let percent = |time: Option<f64>| cell(time.zip(sum), |(time, sum)| share(time / sum));
    let own_code = profile.own_code_ns.map(|time| [OWN_CODE.to_owned(), duration(time), percent(Some(time))].into());
    let rows = items.into_iter().map(|(time, item)| row(item, cell(time, duration), percent(time))).chain(own_code);
    let is_package = profile.format.as_deref() == Some(crate::model::PACKAGE_FORMAT);
    let gap = match sum.zip(profile.median_of_counted_run()).map(|(sum, total)| total - sum) {
        Some(gap) if gap >= 0.0 && is_package => style.prose(&format!(
            "The gap of {} is the package's time between its kernels, and noise. It includes the profiling hooks, so it is \
             about the most that they add to Total.",
            duration(gap)
        )),
        Some(gap) if gap >= 0.0 && profile.own_code_ns.is_some() => String::new(),
        Some(gap) if gap >= 0.0 => style
            .prose(&format!("The gap of {} is the interpreter's time between operators, and noise.", duration(gap))),
        Some(gap) => style.prose(&format!("Sum is {} more, which is the cost of probing, and noise.", duration(-gap))),
        None => String::new(),
    };
    grid(columns, rows.collect(), sum_and_total(sum, profile.median_of_counted_run(), 1), style) + &gap + "\n"
}

pub fn operators(report: &Report, profile: &Profile, style: Style) -> String {
    if profile.ops.is_empty() {
        return String::new();
    }
    let calls = profile.ops.iter().flat_map(|op| op.shapes.iter().map(move |calls| (calls.time_ns, (op, calls))));
    let call_row = |(op, calls): (&crate::report::Op, &crate::report::OpCalls), time, percent| {
        let shapes = calls.input_shapes.iter().map(|sizes| shape(sizes)).join(", ");
        [calls.name.clone(), time, percent, profile.device.clone(), calls.calls.to_string(), op.kind.clone(), shapes]
            .into()
    };
    let budget_use = report.budget_use(profile);
    let kinds = profile.ops.iter().map(|op| (op.latency_ns.as_ref().map(|latency| latency.p50), op));
    let kind_row = |op: &crate::report::Op, time, percent| {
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
