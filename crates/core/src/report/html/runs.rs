//! The HTML page's two charts of a profile's single runs. One is a histogram of their times. The other shows the runs
//! in order, with the warm-up and the start of each process, so that a reader can see noise, bursts and drift.

use itertools::Itertools;
use maud::{Markup, html};

use super::charts::{Axis, BOTTOM, LEFT, Labelled, RIGHT, TOP, chart};
use crate::report::types::{Histogram, Profile, Run};
use crate::util::display::{count, duration, exact, plural};

fn is_in_the_total(run: &Run) -> bool {
    !run.warmup && !run.left_out
}

pub fn charts(profile: &Profile) -> Markup {
    let times: Vec<f64> = profile.runs.iter().filter(|run| is_in_the_total(run)).map(|run| run.time_ns).collect();
    // An older report has no histogram, so one is made from the runs that it kept.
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

/// Draws the histogram. `noun` is what a run is called, which under load is "request".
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
    chart(&title, key, Labelled::round(x, 1.0, &duration), Labelled::round(y, 1.0, &count), bars)
}

/// How a run is drawn.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Marker {
    class: &'static str,
    /// What the chart's key says of such runs.
    meaning: &'static str,
}

fn marker(run: &Run) -> Marker {
    match run {
        Run { warmup: true, .. } => Marker { class: "warmup", meaning: "○ warm-up, not counted" },
        Run { left_out: true, .. } => Marker { class: "left-out", meaning: "○ waited for a CPU, not counted" },
        Run { disturbed: true, .. } => Marker { class: "disturbed", meaning: "● waited for a CPU" },
        _ => Marker { class: "mark", meaning: "● measured" },
    }
}

/// Draws a dot for each run in order, with a line wherever a new process began.
fn timeline(title: &str, runs: &[Run], y: Axis) -> Markup {
    let x = Axis::across(0.0, runs.len() as f64);
    let marks = html! {
        @for (index, run) in runs.iter().enumerate() {
            @if index > 0 && runs[index - 1].process != run.process {
                line.boundary x1=(x.at(index as f64)) x2=(x.at(index as f64)) y1=(TOP) y2=(BOTTOM) {}
            }
            circle class=(marker(run).class) cx=(x.at(index as f64 + 0.5)) cy=(y.at(run.time_ns)) r="2.2" {
                @if y.is_exceeded_by(run.time_ns) { title { (duration(run.time_ns)) } }
            }
        }
    };
    let key = html! {
        @for Marker { class, meaning } in runs.iter().map(marker).unique() { span class=(class) { (meaning) } }
        @if runs.iter().any(|run| run.process != runs[0].process) { span { "┊ a new process" } }
        @if runs.iter().any(|run| y.is_exceeded_by(run.time_ns)) { span { "slower runs are drawn at the top" } }
    };
    let end = |index: f64| if index == 0.0 { "first" } else { "last" }.to_owned();
    let across = Labelled { axis: x, ticks: vec![0.0, runs.len() as f64], label: &end };
    chart(title, key, across, Labelled::round(y, 1.0, &duration), marks)
}
