//! The charts of a profile's single runs: how their times are spread, and how they followed each other.

use itertools::Itertools;
use maud::{Markup, html};

use super::charts::{Axis, BOTTOM, LEFT, RIGHT, TOP, chart};
use crate::report::{Histogram, Profile, Run};
use crate::util::display::{count, duration, exact, plural};

fn is_in_the_total(run: &Run) -> bool {
    !run.warmup && !run.left_out
}

pub fn charts(profile: &Profile) -> Markup {
    let times: Vec<f64> = profile.runs.iter().filter(|run| is_in_the_total(run)).map(|run| run.time_ns).collect();
    let Some(histogram) = profile.histogram.clone().or_else(|| Histogram::of(&times)) else { return html! {} };
    let noun = match profile.load {
        Some(_) => "request",
        None => "run",
    };
    let all = plural(profile.samples, noun);
    let title = match times.len() < profile.samples {
        true => format!("{} of the {all}, picked at random, in order", exact(times.len() as u64)),
        false => format!("The {all} in order"),
    };
    let y = Axis::up(histogram.from_ns, histogram.to_ns);
    html! { div.charts { (distribution(&histogram, noun)) (timeline(&title, &profile.runs, y)) } }
}

fn distribution(histogram: &Histogram, noun: &str) -> Markup {
    let x = Axis::across(histogram.from_ns, histogram.to_ns);
    let y = Axis::up(0.0, histogram.runs.iter().max().copied().unwrap_or(1).next_multiple_of(4) as f64);
    let width = (RIGHT - LEFT) / histogram.runs.len() as f64;
    let bars = html! {
        @for (index, runs) in histogram.runs.iter().enumerate().filter(|(_, runs)| **runs > 0) {
            @let top = y.at(*runs as f64);
            rect.mark x=((LEFT + index as f64 * width) as f32) y=(top) width=(width as f32 - 1.0) height=(BOTTOM as f32 - top) {
                title { (plural(*runs, noun)) }
            }
        }
    };
    let title = format!("How long the {} took", plural(histogram.runs.iter().sum(), noun));
    let key = html! { span { "A bar's height is its number of " (noun) "s. The last has all the slower ones too." } };
    chart((&title, key), (x, x.ticks(1.0), &duration), (y, y.ticks(1.0), &count), bars)
}

/// A run's class, and what the key says of it.
fn kind(run: &Run) -> (&'static str, &'static str) {
    match run {
        Run { warmup: true, .. } => ("warmup", "○ warm-up, not counted"),
        Run { left_out: true, .. } => ("left-out", "○ waited for a CPU, not counted"),
        Run { disturbed: true, .. } => ("disturbed", "● waited for a CPU"),
        _ => ("mark", "● measured"),
    }
}

fn timeline(title: &str, runs: &[Run], y: Axis) -> Markup {
    let x = Axis::across(0.0, runs.len() as f64);
    let marks = html! {
        @for (index, run) in runs.iter().enumerate() {
            @if index > 0 && runs[index - 1].process != run.process {
                line.boundary x1=(x.at(index as f64)) x2=(x.at(index as f64)) y1=(TOP) y2=(BOTTOM) {}
            }
            circle class=(kind(run).0) cx=(x.at(index as f64 + 0.5)) cy=(y.at(run.time_ns)) r="2.2" {
                @if y.is_exceeded_by(run.time_ns) { title { (duration(run.time_ns)) } }
            }
        }
    };
    let key = html! {
        @for (class, meaning) in runs.iter().map(kind).unique() { span class=(class) { (meaning) } }
        @if runs.iter().any(|run| run.process != runs[0].process) { span { "┊ a new process" } }
        @if runs.iter().any(|run| y.is_exceeded_by(run.time_ns)) { span { "slower runs are drawn at the top" } }
    };
    let end = |index: f64| if index == 0.0 { "first" } else { "last" }.to_owned();
    chart((title, key), (x, vec![0.0, runs.len() as f64], &end), (y, y.ticks(1.0), &duration), marks)
}
