//! The SVG charts: the distribution and the timeline of runs, and a sweep's curves.

use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};

use crate::display::{count, duration};
use crate::report::{Profile, Run};
use crate::stats::Statistic;

const SIZE: (f64, f64) = (520.0, 190.0);
const LEFT: f64 = 62.0;
const RIGHT: f64 = SIZE.0 - 30.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = SIZE.1 - 24.0;
const BINS: usize = 32;
const MOST_TICKS: f64 = 5.0;

/// Maps a range of values onto a range of pixels. A value beyond it stays at the edge.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    values: (f64, f64),
    pixels: (f64, f64),
}

impl Axis {
    pub fn across(low: f64, high: f64) -> Self {
        Self { values: (low, high), pixels: (LEFT, RIGHT) }
    }

    pub fn up(low: f64, high: f64) -> Self {
        Self { values: (low, high), pixels: (BOTTOM, TOP) }
    }

    fn part(self, value: f64) -> f64 {
        let span = self.values.1 - self.values.0;
        if span > 0.0 { ((value - self.values.0) / span).clamp(0.0, 1.0) } else { 0.5 }
    }

    pub fn at(self, value: f64) -> f32 {
        ((self.pixels.0 + self.part(value) * (self.pixels.1 - self.pixels.0)) * 10.0).round() as f32 / 10.0
    }

    /// At whole multiples of 1, 2 or 5 times a power of ten, and no closer than `finest`.
    pub fn ticks(self, finest: f64) -> Vec<f64> {
        let (low, high) = self.values;
        let least = ((high - low) / MOST_TICKS).max(finest);
        let power = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|step| *step >= least).unwrap_or(10.0 * power);
        ((low / step).ceil() as i64..=(high / step).floor() as i64).map(|tick| tick as f64 * step).collect()
    }
}

/// An axis, where to label it, and how.
type Labels<'a> = (Axis, Vec<f64>, &'a dyn Fn(f64) -> String);

pub(super) fn chart(
    (name, key): (&str, Markup),
    (x, x_ticks, x_label): Labels,
    (y, y_ticks, y_label): Labels,
    marks: Markup,
) -> Markup {
    html! {
        figure {
            figcaption { (name) " " (key) }
            svg viewBox={ "0 0 " (SIZE.0) " " (SIZE.1) } role="img" aria-label=(name) {
                @for tick in y_ticks {
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(y.at(tick)) y2=(y.at(tick)) {}
                    text x=(LEFT - 8.0) y=(y.at(tick) + 4.0) text-anchor="end" { (y_label(tick)) }
                }
                @for tick in x_ticks { text x=(x.at(tick)) y=(SIZE.1 - 6.0) text-anchor="middle" { (x_label(tick)) } }
                (marks)
            }
        }
    }
}

pub fn runs(profile: &Profile) -> Markup {
    let times: Vec<f64> = profile.runs.iter().filter(|run| !run.warmup).map(|run| run.time_ns).collect();
    if times.is_empty() {
        return html! {};
    }
    // A few very slow runs would flatten all the others.
    let low = 0.95 * times.iter().copied().fold(f64::INFINITY, f64::min);
    let high = (1.05 * times.iter().copied().fold(0.0, f64::max)).min(1.5 * Statistic::P95.of(&times));
    html! { div.charts { (distribution(&times, Axis::across(low, high))) (timeline(&profile.runs, Axis::up(low, high))) } }
}

fn distribution(times: &[f64], x: Axis) -> Markup {
    let mut bins = [0_u32; BINS];
    times.iter().for_each(|time| bins[((x.part(*time) * BINS as f64) as usize).min(BINS - 1)] += 1);
    let y = Axis::up(0.0, f64::from(bins.iter().max().copied().unwrap_or(1).next_multiple_of(4)));
    let width = (RIGHT - LEFT) / BINS as f64;
    let bars = html! {
        @for (index, runs) in bins.into_iter().enumerate().filter(|(_, runs)| *runs > 0) {
            @let top = y.at(runs.into());
            rect.mark x=((LEFT + index as f64 * width) as f32) y=(top) width=(width as f32 - 1.0) height=(BOTTOM as f32 - top) {}
        }
    };
    chart(("Distribution of runs", html! {}), (x, x.ticks(1.0), &duration), (y, y.ticks(1.0), &count), bars)
}

fn timeline(runs: &[Run], y: Axis) -> Markup {
    let x = Axis::across(0.0, runs.len() as f64);
    let marks = html! {
        @for (index, run) in runs.iter().enumerate() {
            @let across = x.at(index as f64 + 0.5);
            @if index > 0 && runs[index - 1].process != run.process {
                line.boundary x1=(x.at(index as f64)) x2=(x.at(index as f64)) y1=(TOP) y2=(BOTTOM) {}
            }
            @let kind = if run.warmup { "warmup" } else if run.disturbed { "disturbed" } else { "mark" };
            circle class=(kind) cx=(across) cy=(y.at(run.time_ns)) r="2.2" {
                @if run.time_ns > y.values.1 { title { (duration(run.time_ns)) } }
            }
        }
    };
    let key = html! { span.note { b.warmup { "○" } " warm-up " b.disturbed { "●" } " disturbed ┊ new process; outliers sit at the top" } };
    chart(("Run by run", key), (x, x.ticks(1.0), &count), (y, y.ticks(1.0), &duration), marks)
}

pub fn sweep(points: &[Profile]) -> Markup {
    html! { div.charts { (curves(points, "Median latency", Profile::median, duration)) (curves(points, "Items/s", |point| point.total.throughput, count)) } }
}

/// Along the sweep's last variable, with a curve for each combination of the others.
fn curves(points: &[Profile], title: &str, figure: fn(&Profile) -> Option<f64>, show: fn(f64) -> String) -> Markup {
    let mut curves: IndexMap<String, Vec<(f64, f64)>> = IndexMap::new();
    for point in points {
        if let (Some(value), Some(((_, along), others))) = (figure(point), point.sweep.as_slice().split_last()) {
            curves
                .entry(others.iter().map(|(name, value)| format!("{name} {value}")).join(", "))
                .or_default()
                .push((*along as f64, value));
        }
    }
    let Some((variable, _)) = points[0].sweep.last().filter(|_| !curves.is_empty()) else { return html! {} };
    curves.values_mut().for_each(|curve| curve.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let most = |pick: fn(&(f64, f64)) -> f64| curves.values().flatten().map(pick).fold(0.0, f64::max);
    let (x, y) = (Axis::across(0.0, most(|point| point.0)), Axis::up(0.0, 1.1 * most(|point| point.1)));
    let mut ticks: Vec<f64> = curves.values().flatten().map(|point| point.0).collect();
    ticks.sort_by(f64::total_cmp);
    ticks.dedup_by(|next, kept| x.at(*next) - x.at(*kept) < 24.0);
    let marks = html! {
        @for (label, curve) in &curves {
            polyline points=(curve.iter().map(|(along, value)| format!("{},{}", x.at(*along), y.at(*value))).join(" ")) {}
            @for (along, value) in curve { circle.mark cx=(x.at(*along)) cy=(y.at(*value)) r="3.5" { title { (show(*value)) } } }
            @if let Some((along, value)) = curve.last() { text x=(x.at(*along) - 6.0) y=(y.at(*value) - 7.0) text-anchor="end" { (label) } }
        }
    };
    chart(
        (&format!("{title} by {variable}"), html! {}),
        (x, ticks, &|along| along.to_string()),
        (y, y.ticks(1e-6), &show),
        marks,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_within_the_axis() {
        assert_eq!(Axis::up(3.17e6, 4.93e6).ticks(1.0), [3.5e6, 4e6, 4.5e6]);
        assert_eq!(Axis::up(0.0, 2.0).ticks(1.0), [0.0, 1.0, 2.0]);
        assert_eq!(Axis::up(7.0, 7.0).ticks(1.0), [7.0]);
    }
}
