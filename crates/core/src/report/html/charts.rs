//! The parts that the HTML page's SVG charts share: axes with round ticks, a frame with a caption and a key, and line
//! curves. The charts are plain SVG in the page, so they need no script and no library.

use itertools::Itertools;
use maud::{Markup, html};

use super::words::statistic_name;
use crate::stats::Statistic;
use crate::util::display::count;

/// The size of every chart, in the units of its `viewBox`.
const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 190.0;
/// The edges of the area in which data is drawn. The margins hold the axes' labels.
pub const LEFT: f64 = 70.0;
pub const RIGHT: f64 = WIDTH - 30.0;
pub const TOP: f64 = 10.0;
pub const BOTTOM: f64 = HEIGHT - 24.0;
const MOST_TICKS: f64 = 5.0;
/// The room that a label on the horizontal axis takes, in the large type of a phone.
const LABEL_WIDTH: f32 = 46.0;
/// The hue of the first curve in degrees, which is blue. Steps of the golden angle keep any number of others apart.
const FIRST_HUE: usize = 255;
const HUE_STEP: usize = 137;

/// Maps a range of values onto a range of pixels. A value beyond it stays at the edge.
#[derive(Clone, Copy)]
pub struct Axis {
    low: f64,
    high: f64,
    low_pixel: f64,
    high_pixel: f64,
}

impl Axis {
    /// Returns a horizontal axis.
    pub fn across(low: f64, high: f64) -> Self {
        Self { low, high, low_pixel: LEFT, high_pixel: RIGHT }
    }

    /// Returns a vertical axis.
    pub fn up(low: f64, high: f64) -> Self {
        Self { low, high, low_pixel: BOTTOM, high_pixel: TOP }
    }

    /// Returns how far along the axis `value` lies, from 0 to 1.
    fn part(self, value: f64) -> f64 {
        let span = self.high - self.low;
        if span > 0.0 { ((value - self.low) / span).clamp(0.0, 1.0) } else { 0.5 }
    }

    /// Returns the coordinate of `value`, rounded to a tenth so that the page stays small.
    pub fn at(self, value: f64) -> f32 {
        ((self.low_pixel + self.part(value) * (self.high_pixel - self.low_pixel)) * 10.0).round() as f32 / 10.0
    }

    pub fn is_exceeded_by(self, value: f64) -> bool {
        value > self.high
    }

    /// Returns as many of `values` as leave room for their labels.
    pub fn ticks_among(self, mut values: Vec<f64>) -> Vec<f64> {
        values.sort_by(f64::total_cmp);
        values.dedup_by(|next, kept| self.at(*next) - self.at(*kept) < LABEL_WIDTH);
        values
    }

    /// Returns ticks at whole multiples of 1, 2 or 5 times a power of ten, which are no closer than `finest`.
    pub fn ticks(self, finest: f64) -> Vec<f64> {
        let Self { low, high, .. } = self;
        let least = ((high - low) / MOST_TICKS).max(finest);
        let power = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| *step >= least)
            .unwrap_or(10.0 * power);
        ((low / step).ceil() as i64..=(high / step).floor() as i64).map(|tick| tick as f64 * step).collect()
    }
}

/// An axis with its labels.
pub struct Labelled<'a> {
    pub axis: Axis,
    /// The values that get a label.
    pub ticks: Vec<f64>,
    pub label: &'a dyn Fn(f64) -> String,
}

impl<'a> Labelled<'a> {
    /// Labels `axis` at round values that are no closer than `finest`.
    pub fn round(axis: Axis, finest: f64, label: &'a dyn Fn(f64) -> String) -> Self {
        Self { axis, ticks: axis.ticks(finest), label }
    }
}

/// Draws a chart's frame around `marks`, with `name` above it and `key` below.
pub fn chart(name: &str, key: Markup, across: Labelled, up: Labelled, marks: Markup) -> Markup {
    let Labelled { axis: x, ticks: x_ticks, label: x_label } = across;
    let Labelled { axis: y, ticks: y_ticks, label: y_label } = up;
    html! {
        figure {
            figcaption { (name) }
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(name) {
                @for tick in y_ticks {
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(y.at(tick)) y2=(y.at(tick)) {}
                    text x=(LEFT - 8.0) y=(y.at(tick) + 4.0) text-anchor="end" { (y_label(tick)) }
                }
                @for tick in x_ticks { text x=(x.at(tick)) y=(HEIGHT - 6.0) text-anchor="middle" { (x_label(tick)) } }
                (marks)
            }
            p.note.key { (key) }
        }
    }
}

/// One point of a curve.
pub struct Point {
    /// The point's value on the horizontal axis.
    pub along: f64,
    pub value: f64,
    /// A high percentile to draw as well, where `value` is a median.
    pub tail: Option<f64>,
    /// The text that names the point in its tooltip.
    pub label: String,
}

pub struct Curve {
    /// The curve's name in the key, which is empty if it is the only curve.
    pub name: String,
    pub points: Vec<Point>,
}

fn colour(index: usize) -> String {
    format!("--hue:{}", (FIRST_HUE + index * HUE_STEP) % 360)
}

/// Draws a solid line for each curve, in a colour of its own, and a dashed line through any `tail`. The names are in
/// the key, where they cannot overlap however close the curves are. `show` formats the vertical axis.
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
    chart(title, key, Labelled { axis: x, ticks: x_ticks, label: &label }, Labelled::round(y, 1e-6, &show), marks)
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
