//! A generation's time by position, a mix's by input, and a load's queue and its curve.

use itertools::Itertools;
use maud::{Markup, html};

use super::charts::{Axis, chart};
use super::{data_table, sortable};
use crate::display::{count, duration, signed_percent};
use crate::report::{Latency, Profile};

/// One of a curve's points.
struct Point<'a> {
    along: f64,
    latency: &'a Latency,
    label: String,
}

/// A solid line through the medians of each curve, and a dashed one through the tails.
fn medians_and_tails(title: &str, curves: &[Vec<Point>], x: Axis, finest: f64) -> Markup {
    let all = || curves.iter().flatten();
    let (name, tail): (_, fn(&Latency) -> f64) = match all().all(|point| point.latency.p99.is_some()) {
        true => ("p99", |latency| latency.tail().1),
        false => ("p95", |latency| latency.p95.unwrap_or(latency.p50)),
    };
    let y = Axis::up(0.0, 1.1 * all().map(|point| tail(point.latency)).fold(0.0, f64::max));
    let line = |curve: &[Point], of: fn(&Latency) -> f64| {
        curve.iter().map(|it| format!("{},{}", x.at(it.along), y.at(of(it.latency)))).join(" ")
    };
    let marks = html! {
        @for curve in curves {
            polyline.tail points=(line(curve, tail)) {}
            polyline points=(line(curve, |latency| latency.p50)) {}
            @for point in curve {
                circle.mark cx=(x.at(point.along)) cy=(y.at(point.latency.p50)) r="2.8" {
                    title { (point.label) ": median " (duration(point.latency.p50)) ", " (name) " " (duration(tail(point.latency))) }
                }
            }
        }
    };
    let key = html! { span.note { "─ median ┄ " (name) } };
    html! { div.charts { (chart((title, key), (x, x.ticks(finest), &count), (y, y.ticks(1.0), &duration), marks)) } }
}

pub fn positions(profile: &Profile) -> Markup {
    let Some((first, last)) = profile.by_position.first().zip(profile.by_position.last()) else { return html! {} };
    let points = profile.by_position.iter().map(|it| Point {
        along: it.position as f64,
        latency: &it.latency_ns,
        label: format!("position {}", it.position),
    });
    medians_and_tails(
        "Time of a step by position",
        &[points.collect()],
        Axis::across(first.position as f64, last.position as f64),
        1.0,
    )
}

/// A curve joins the points that differ only in a variable which the load follows, the rate if there are two.
pub fn load_sweep(points: &[Profile]) -> Markup {
    let follows = |variable: &&String, of: fn(&Profile) -> Option<f64>| {
        let is_value = |point: &Profile| of(point) == point.sweep.get(*variable).map(|value| *value as f64);
        points.iter().all(is_value) && !points.iter().map(of).all_equal()
    };
    let of_load: [fn(&Profile) -> Option<f64>; 2] =
        [|it| it.load.as_ref()?.rate, |it| Some(it.load.as_ref()?.concurrency as f64)];
    let Some(variable) = of_load.into_iter().find_map(|of| points[0].sweep.keys().find(|it| follows(it, of))) else {
        return html! {};
    };
    let others = |point: &&Profile| {
        point.sweep.iter().filter(|(name, _)| *name != variable).map(|(_, value)| *value).collect_vec()
    };
    let in_order = points.iter().sorted_by_key(|point| (others(point), point.sweep[variable])).chunk_by(others);
    // An overloaded queue's latency says only how long it ran.
    let is_sustained = |point: &&Profile| {
        point
            .load
            .as_ref()
            .is_some_and(|load| load.rate.zip(load.capacity).is_none_or(|(rate, capacity)| rate < capacity))
    };
    let curves = in_order.into_iter().map(|(_, curve)| {
        let drawn = curve.filter(is_sustained).filter_map(|it| {
            Some(Point { along: it.total.throughput?, latency: it.total.latency_ns.as_ref()?, label: it.point() })
        });
        drawn.collect_vec()
    });
    let curves = curves.collect_vec();
    let Some(most) = curves.iter().flatten().map(|point| point.along).reduce(f64::max) else { return html! {} };
    medians_and_tails("Latency by items/s", &curves, Axis::across(0.0, 1.05 * most), 1e-3)
}

fn percentiles(latency: &Latency) -> Markup {
    html! { @for time in [latency.mean, Some(latency.p50), latency.p95, latency.p99, latency.max] { (sortable(time, duration)) } }
}

pub fn load(profile: &Profile) -> Markup {
    let Some(load) = &profile.load else { return html! {} };
    let parts = [
        ("queueing", load.queueing_ns.as_ref()),
        ("service", Some(&load.service_ns)),
        ("the generator's lateness", load.lateness_ns.as_ref()),
    ];
    let parts = parts.into_iter().filter_map(|(name, latency)| Some((name, latency?))).collect_vec();
    let rows = html! { @for (name, latency) in &parts { tr { td { (name) } (percentiles(latency)) } } };
    html! {
        p.note { (load.completed()) ". The layers were timed with no load." }
        (data_table("Requests", &["Part", "Mean", "Median", "p95", "p99", "Max"], parts.len(), rows))
    }
}

pub fn inputs(profile: &Profile) -> Markup {
    let is_compared = profile.by_input.iter().any(|input| input.slowdown.is_some());
    let rows = html! {
        @for input in &profile.by_input {
            tr {
                td { (input.variable) " " (input.value) }
                (sortable(Some(input.runs as f64), count))
                (percentiles(&input.latency_ns))
                @if is_compared { (sortable(input.slowdown, signed_percent)) }
            }
        }
    };
    let headings = ["Input", "Runs", "Mean", "Median", "p95", "p99", "Max", "Change"];
    data_table("Inputs", &headings[..7 + usize::from(is_compared)], profile.by_input.len(), rows)
}
