//! The terminal's small tables of the whole model's time: for each input of a mix, with and without synchronisation, at
//! start-up, and for each point of a sweep. Each function returns an empty string if the profile has nothing for it.

use itertools::Itertools;

use super::cells::cell;
use super::grid::{Paint, Row, Style, figure, grid, text};
use crate::report::types::{ByInput, Latency, Profile, Report};
use crate::stats::Statistic;
use crate::util::display::{count, duration, printable, signed_percent};

/// Returns the table of times for each input. It has the usual statistics, and any other that has a budget.
pub fn inputs(report: &Report, profile: &Profile, style: Style) -> String {
    if profile.by_input.is_empty() {
        return String::new();
    }
    let is_budgeted = |statistic| report.budget_on(profile, statistic).is_some();
    let is_usual = |statistic| matches!(statistic, Statistic::P50 | Statistic::P95 | Statistic::P99);
    let statistics =
        Statistic::ALL.into_iter().filter(|statistic| is_usual(*statistic) || is_budgeted(*statistic)).collect_vec();
    let row = |input: &ByInput| {
        let mut cells = vec![format!("{} {}", input.variable, input.value), input.runs.to_string()];
        cells.extend(statistics.iter().map(|statistic| cell(input.latency_ns.get(*statistic), duration)));
        cells.push(cell(input.slowdown, signed_percent));
        Row { cells, alarming: false }
    };
    let mut columns = vec![text("Input", 0), figure("Runs", 2)];
    columns.extend(statistics.iter().map(|statistic| match statistic {
        Statistic::P50 => figure("Median", 0),
        _ => figure(statistic.name(), u8::from(!is_budgeted(*statistic))),
    }));
    columns.push(figure("Change", 1));
    grid(&columns, profile.by_input.iter().map(row).collect(), Vec::new(), style) + "\n"
}

/// Returns the table that sets an accelerator's true time beside what a loop that never waits for the device would
/// measure.
pub fn synchronisation(profile: &Profile, style: Style) -> String {
    let (Some(synchronised), Some(unsynchronised)) = (&profile.total.latency_ns, &profile.unsynchronised_ns) else {
        return String::new();
    };
    let row = |label: &str, latency: &Latency| {
        [
            label.to_owned(),
            cell(latency.mean, duration),
            cell(latency.min, duration),
            cell(latency.max, duration),
            cell(latency.mean, |mean| count(1e9 / mean)),
        ]
        .into()
    };
    let columns = [text("Timing", 0), figure("Mean", 0), figure("Min", 1), figure("Max", 2), figure("Runs/s", 0)];
    grid(
        &columns,
        vec![row("Synchronised (gated)", synchronised), row("Unsynchronised", unsynchronised)],
        Vec::new(),
        style,
    ) + "\n"
}

/// Returns one sentence with the times to load, to make the first call, and to warm up.
pub fn start_up(profile: &Profile, style: Style) -> String {
    let times = [
        ("Load", profile.load_ns),
        ("first call after loading", profile.total.first_run_ns),
        ("warm-up", profile.warmup_ns),
    ];
    let times = times.into_iter().filter_map(|(label, time)| Some(format!("{label} {}", duration(time?)))).join(", ");
    let runtime = cell(profile.runtime.as_ref(), |runtime| format!(", on {runtime}"));
    if times.is_empty() { times } else { style.prose(&format!("{times}{runtime}.")) + "\n" }
}

/// Returns a table with a row for each of a sweep's `points`.
pub fn sweep(points: &[Profile], style: Style) -> String {
    let row = |point: &Profile| {
        let p95 = point.total.latency_ns.as_ref().and_then(|latency| latency.p95);
        [
            point.point(),
            cell(point.median(), duration),
            cell(p95, duration),
            cell(point.total.throughput, count),
            cell(point.total.flops, |flops| count(flops as f64) + &point.for_counted_run()),
        ]
        .into()
    };
    let throughput = if points[0].phase.is_some() { "Tokens/s" } else { "Items/s" };
    let columns = [text("Point", 0), figure("Median", 0), figure("p95", 1), figure(throughput, 0), figure("FLOPs", 2)];
    let title = style.paint(Paint::Title, &printable(&format!("{} sweep", points[0].sweep_name())));
    format!("{title}\n\n{}\n", grid(&columns, points.iter().map(row).collect(), Vec::new(), style))
}
