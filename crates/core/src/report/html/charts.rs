//! What the SVG charts share: their axes, their frame, and curves with a key.

use itertools::Itertools;
use maud::{Markup, html};

use super::words::statistic_name;
use crate::stats::Statistic;
use crate::util::display::count;

const SIZE: (f64, f64) = (520.0, 190.0);
pub const LEFT: f64 = 70.0;
pub const RIGHT: f64 = SIZE.0 - 30.0;
pub const TOP: f64 = 10.0;
pub const BOTTOM: f64 = SIZE.1 - 24.0;
const MOST_TICKS: f64 = 5.0;
/// The room that a label on the horizontal axis takes, in the large type of a phone.
const LABEL_WIDTH: f32 = 46.0;
/// In degrees. The first curve is blue, and a step of the golden angle keeps any number of others apart.
const FIRST_HUE: usize = 255;
const HUE_STEP: usize = 137;

/// Maps a range of values onto a range of pixels. A value beyond it stays at the edge.
#[derive(Clone, Copy)]
pub struct Axis {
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

    pub fn is_exceeded_by(self, value: f64) -> bool {
        value > self.values.1
    }

    /// As many of `values` as leave their labels room.
    pub fn ticks_among(self, mut values: Vec<f64>) -> Vec<f64> {
        values.sort_by(f64::total_cmp);
        values.dedup_by(|next, kept| self.at(*next) - self.at(*kept) < LABEL_WIDTH);
        values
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

pub fn chart(
    (name, key): (&str, Markup),
    (x, x_ticks, x_label): Labels,
    (y, y_ticks, y_label): Labels,
    marks: Markup,
) -> Markup {
    html! {
        figure {
            figcaption { (name) }
            svg viewBox={ "0 0 " (SIZE.0) " " (SIZE.1) } role="img" aria-label=(name) {
                @for tick in y_ticks {
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(y.at(tick)) y2=(y.at(tick)) {}
                    text x=(LEFT - 8.0) y=(y.at(tick) + 4.0) text-anchor="end" { (y_label(tick)) }
                }
                @for tick in x_ticks { text x=(x.at(tick)) y=(SIZE.1 - 6.0) text-anchor="middle" { (x_label(tick)) } }
                (marks)
            }
            p.note.key { (key) }
        }
    }
}

pub struct Point {
    pub along: f64,
    pub value: f64,
    /// A percentile, where `value` is a median.
    pub tail: Option<f64>,
    pub label: String,
}

pub struct Curve {
    /// Empty for the only one.
    pub name: String,
    pub points: Vec<Point>,
}

fn colour(index: usize) -> String {
    format!("--hue:{}", (FIRST_HUE + index * HUE_STEP) % 360)
}

/// A solid line for each curve, in a colour of its own, and a dashed one through any `tail`. The names are in the
/// key, where they cannot overlap however close the curves are.
pub fn curves(
    title: &str,
    curves: &[Curve],
    (x, x_ticks): (Axis, Vec<f64>),
    tail: Option<Statistic>,
    show: fn(f64) -> String,
) -> Markup {
    let heights = curves.iter().flat_map(|curve| &curve.points).map(|point| point.tail.unwrap_or(point.value));
    let Some(highest) = heights.reduce(f64::max) else { return html! {} };
    let y = Axis::up(0.0, 1.1 * highest);
    let line = |curve: &Curve, height: fn(&Point) -> Option<f64>| {
        curve
            .points
            .iter()
            .filter_map(|point| Some(format!("{},{}", x.at(point.along), y.at(height(point)?))))
            .join(" ")
    };
    let drawn = || curves.iter().enumerate().filter(|(_, curve)| !curve.points.is_empty());
    let marks = html! {
        @for (index, curve) in drawn() {
            g.curve style=(colour(index)) {
                @if tail.is_some() { polyline.tail points=(line(curve, |point| point.tail)) {} }
                polyline points=(line(curve, |point| Some(point.value))) {}
                @for point in &curve.points {
                    circle cx=(x.at(point.along)) cy=(y.at(point.value)) r="3" {
                        title {
                            (point.label) ": " (show(point.value))
                            @if let Some((tail, time)) = tail.zip(point.tail) { ", " (statistic_name(tail)) " " (show(time)) }
                        }
                    }
                }
            }
        }
    };
    let key = html! {
        @for (index, curve) in drawn().filter(|(_, curve)| !curve.name.is_empty()) {
            span.curve style=(colour(index)) { "● " (curve.name) }
        }
        @if let Some(tail) = tail { span { "── median" } span { "╌╌ " (statistic_name(tail)) } }
    };
    // A length of 1024 must not read as 1.02 k.
    let label = |along: f64| if along.fract() == 0.0 && along.abs() < 1e4 { along.to_string() } else { count(along) };
    chart((title, key), (x, x_ticks, &label), (y, y.ticks(1e-6), &show), marks)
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
