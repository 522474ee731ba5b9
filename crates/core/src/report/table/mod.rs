//! `--overview`, `--table` and `compare`, on the terminal.

mod comparison;
mod grid;
mod layers;
mod operators;
mod overview;

use itertools::Itertools;

pub use comparison::comparison;
pub use grid::Style;

use super::{ByInput, Latency, Profile, Report};
use crate::stats::Statistic;
use crate::util::display::{count, duration, printable, signed_percent};
use grid::{Row, figure, grid, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Overview,
    /// That, and then every layer and operator.
    Everything,
}

pub fn render(report: &Report, extent: Extent, style: Style) -> String {
    let mut output = String::new();
    for profile in &report.profiles {
        output += &format!("{}\n\n", style.paint("1;4", style.prose(&profile.name).trim_end()));
        output += &overview::overview(profile, style);
        if extent == Extent::Everything {
            output += &layers::layers(report, profile, style);
            output += &operators::operators(report, profile, style);
        }
        output += &inputs(report, profile, style);
        output += &synchronisation(profile, style);
        output += &start_up(profile, style);
    }
    output + &report.sweeps().map(|points| sweep(points, style)).collect::<String>()
}

fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

fn counted(value: Option<u64>) -> String {
    cell(value.filter(|value| *value > 0), |value| count(value as f64))
}

/// The two last rows of a table whose times are in `column`.
fn sum_and_total(sum: Option<f64>, total: Option<f64>, column: usize) -> Vec<Row> {
    let row = |(label, time): (&str, Option<f64>)| {
        let mut cells = vec![String::new(); column + 1];
        (cells[0], cells[column]) = (label.to_owned(), duration(time?));
        Some(Row { cells, alarming: false })
    };
    [("Sum", sum), ("Total", total)].into_iter().filter_map(row).collect()
}

/// A line above a table of operators, where those are of one run among different ones.
fn counted_run_caption(profile: &Profile, style: Style) -> String {
    cell(profile.counted(), |run| style.prose(&format!("Operators for {}, the run that does most work:", run.name)))
}

fn start_up(profile: &Profile, style: Style) -> String {
    let times = [
        ("Load", profile.load_ns),
        ("first call after loading", profile.total.first_run_ns),
        ("warm-up", profile.warmup_ns),
    ];
    let times = times.into_iter().filter_map(|(label, time)| Some(format!("{label} {}", duration(time?)))).join(", ");
    let runtime = cell(profile.runtime.as_ref(), |runtime| format!(", on {runtime}"));
    if times.is_empty() { times } else { style.prose(&format!("{times}{runtime}.")) + "\n" }
}

fn synchronisation(profile: &Profile, style: Style) -> String {
    let (Some(synchronised), Some(unsynchronised)) = (&profile.total.latency_ns, &profile.unsynchronised_ns) else {
        return String::new();
    };
    let row = |label: &str, it: &Latency| {
        [
            label.to_owned(),
            cell(it.mean, duration),
            cell(it.min, duration),
            cell(it.max, duration),
            cell(it.mean, |mean| count(1e9 / mean)),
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

fn inputs(report: &Report, profile: &Profile, style: Style) -> String {
    if profile.by_input.is_empty() {
        return String::new();
    }
    let is_budgeted = |statistic| report.budget_on(profile, statistic).is_some();
    let is_usual = |statistic| matches!(statistic, Statistic::P50 | Statistic::P95 | Statistic::P99);
    let statistics = Statistic::ALL.into_iter().filter(|it| is_usual(*it) || is_budgeted(*it)).collect_vec();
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

fn sweep(points: &[Profile], style: Style) -> String {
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
    let title = style.paint("1;4", &printable(&format!("{} sweep", points[0].sweep_name())));
    format!("{title}\n\n{}\n", grid(&columns, points.iter().map(row).collect(), Vec::new(), style))
}
