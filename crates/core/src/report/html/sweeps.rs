//! The section of the HTML page that shows the points of a sweep side by side. It has a chart of the time, a chart of
//! the throughput, and a table of the values. If the sweep varies the load, the first chart sets the time against the
//! traffic that was served.

use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};

use super::charts::{Axis, Curve, Point, curves};
use super::scenarios::common_tail;
use super::sections::Sections;
use super::status::Status;
use super::table::{Cell, Table};
use super::words::{capitalised, heading, throughput_name, time_name};
use crate::report::types::{Latency, Profile, Report};
use crate::stats::Statistic;
use crate::util::display::{count, duration};

fn is_overloaded(point: &Profile) -> bool {
    point.load.as_ref().is_some_and(|load| load.is_overloaded())
}

/// Returns the point's time, or `None` for an overloaded queue, whose latency says only how long the run lasted.
fn latency(point: &Profile) -> Option<&Latency> {
    point.total.latency_ns.as_ref().filter(|_| !is_overloaded(point))
}

/// Returns the variable that the load's `rate` follows, or else the one that its `concurrency` follows.
fn variable_of_the_load(points: &[Profile]) -> Option<&String> {
    let variable_behind = |setting: fn(&Profile) -> Option<f64>| {
        let varies = !points.iter().map(setting).all_equal();
        points[0].sweep.keys().find(|variable| {
            let has_its_value =
                |point: &Profile| setting(point) == point.sweep.get(*variable).map(|value| *value as f64);
            varies && points.iter().all(has_its_value)
        })
    };
    variable_behind(|point| point.load.as_ref()?.rate)
        .or_else(|| variable_behind(|point| Some(point.load.as_ref()?.concurrency as f64)))
}

/// Returns the variable with most values. With that on the horizontal axis, there are fewest curves.
fn longest_variable(points: &[Profile]) -> Option<&String> {
    let values = |variable: &&String| points.iter().map(|point| point.sweep.get(*variable)).unique().count();
    points[0].sweep.keys().max_by_key(values)
}

/// Returns a curve along `variable` for each combination of the other variables. A curve with no points is kept, so
/// that each curve has the same colour in every chart.
fn along(points: &[Profile], variable: &str, draw: impl Fn(&Profile, f64) -> Option<Point>) -> Vec<Curve> {
    let mut curves: IndexMap<String, Vec<Point>> = IndexMap::new();
    let with_values = points.iter().filter_map(|point| Some((point, *point.sweep.get(variable)?)));
    for (point, value) in with_values.sorted_by_key(|(_, value)| *value) {
        let others = point.sweep.iter().filter(|(name, _)| *name != variable);
        let name = others.map(|(name, value)| format!("{name} {value}")).join(", ");
        curves.entry(name).or_default().extend(draw(point, value as f64));
    }
    curves.into_iter().map(|(name, points)| Curve { name, points }).collect()
}

/// Draws a chart of `figure`, which is called `name`, against `variable`.
fn by_variable(
    points: &[Profile],
    variable: &str,
    name: &str,
    figure: fn(&Profile) -> Option<f64>,
    show: fn(f64) -> String,
) -> Markup {
    let draw = |point: &Profile, along| Some(Point { along, value: figure(point)?, tail: None, label: point.point() });
    let all = along(points, variable, draw);
    let values = all.iter().flat_map(|curve| &curve.points).map(|point| point.along).collect_vec();
    let x = Axis::across(values.iter().copied().fold(0.0, f64::min), values.iter().copied().fold(0.0, f64::max));
    curves(&format!("{name} by {variable}"), &all, (x, x.ticks_among(values)), None, show)
}

/// Draws a chart of how the time of a request rises with the traffic that is served.
fn by_throughput(points: &[Profile], variable: &str) -> Markup {
    let tail = common_tail(points.iter().filter_map(latency));
    let draw = |point: &Profile, _| {
        let (along, latency) = point.total.throughput.zip(latency(point))?;
        Some(Point { along, value: latency.p50, tail: latency.get(tail), label: point.point() })
    };
    let all = along(points, variable, draw);
    let most = all.iter().flat_map(|curve| &curve.points).map(|point| point.along).fold(0.0, f64::max);
    let x = Axis::across(0.0, 1.05 * most);
    curves("Time of a request by items served per second", &all, (x, x.ticks(1e-3)), Some(tail), duration)
}

/// Draws a row for each point, with a link to its section.
fn table<'a>(report: &Report, points: &'a [Profile], sections: &Sections<'a>) -> Markup {
    let phase = points[0].phase.as_deref();
    let status = |point| sections.of_profile(point).status();
    let mut table = Table::new("points", points)
        .row_class(|point| Some(status(point)).filter(|status| *status == Status::Failed).map(Status::name))
        .column("Point", "name", |point| {
            Some(html! { a href={ "#" (sections.of_profile(point).id) } { (point.point()) } }.into())
        })
        .column("Result", "result", |point| Some(html! { (status(point).name()) }.into()));
    for statistic in Statistic::ALL {
        let is_budgeted = points.iter().any(|point| report.budget_on(point, statistic).is_some());
        if is_budgeted || matches!(statistic, Statistic::P50 | Statistic::P95) {
            table =
                table.figure(&heading(&time_name(statistic, phase)), |point| latency(point)?.get(statistic), duration);
        }
    }
    table
        .figure(&capitalised(throughput_name(phase)), |point| point.total.throughput, count)
        .column("FLOPs", "figure", |point| {
            let flops = point.total.flops? as f64;
            Some(Cell::figure(flops, count(flops) + &point.for_counted_run()))
        })
        .text("Under load", |point| point.load.as_ref().map(|load| load.outcome()).unwrap_or_default())
        .render(
            &format!("Values ({})", points.len()),
            if points.iter().any(is_overloaded) {
                "A point that cannot keep up has no times, because its queue grows for as long as it runs."
            } else {
                ""
            },
        )
}

pub fn sweep<'a>(report: &Report, points: &'a [Profile], sections: &Sections<'a>) -> Markup {
    let phase = points[0].phase.as_deref();
    let of_the_load = variable_of_the_load(points);
    let median = capitalised(&time_name(Statistic::P50, phase));
    html! {
        section.sweep {
            h2 { (points[0].sweep_name()) " for each " (points[0].sweep.keys().join(" and ")) }
            @if let Some(variable) = of_the_load.or(longest_variable(points)) {
                div.charts {
                    @if of_the_load.is_some() {
                        (by_throughput(points, variable))
                    } @else {
                        (by_variable(points, variable, &median, |point| Some(latency(point)?.p50), duration))
                    }
                    (by_variable(points, variable, &capitalised(throughput_name(phase)), |point| point.total.throughput, count))
                }
            }
            (table(report, points, sections))
        }
    }
}
