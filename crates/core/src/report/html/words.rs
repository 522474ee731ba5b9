//! The words of the HTML page, which is written for a reader who has not seen the manual. This file has the page's
//! glossary, the plain names of metrics and budgets, and the helpers that set names and messages as HTML.

use itertools::Itertools;
use maud::{Markup, html};

use crate::model::{Metric, Subject};
use crate::profile::Phase;
use crate::report::types::{Case, Machine};
use crate::report::views::{phase_named, time_of_phase};
use crate::stats::Statistic;
use crate::util::display::plural;

const GLOSSARY: [(&str, &str); 12] = [
    ("Profile", "One model with its inputs and its budgets, as the profile file describes it."),
    ("Budget", "A limit on a figure such as time, work or memory. Each budget is one test."),
    ("Baseline", "The model that this one is compared with, usually the one before the pull request."),
    ("Drift", "How much slower the model is than at the last release. Many small changes can add up to it."),
    ("Run", "One call of the model. Runs are made in several fresh processes, since each process differs a little."),
    ("Pair", "One run of the model and one of its baseline, made side by side so that both meet the same noise."),
    ("Item", "One entry of a batch, such as an image or a text. A run with a batch of 8 handles 8 items."),
    ("Median, p95, p99", "Half of the runs are quicker than the median (p50), 95% than the p95, and 99% than the p99."),
    ("99% interval", "The range in which the true figure lies, with 99% confidence. Timing is noisy, so it has width."),
    (
        "Undecided",
        "The runs could not show on which side of the limit the figure lies. The profile says whether that fails.",
    ),
    (
        "MACs, FLOPs",
        "The arithmetic of one run. A MAC is one multiply-add, which is two floating-point operations (FLOPs).",
    ),
    (
        "Layer, operator",
        "A layer is a named part of the model, such as an nn.Module. It calls operators, such as conv2d.",
    ),
];

pub fn glossary() -> Markup {
    html! {
        details.glossary {
            summary { "What the words on this page mean" }
            dl { @for (word, meaning) in GLOSSARY { dt { (word) } dd { (meaning) } } }
        }
    }
}

/// Sets a name or a path so that it may wrap after each of its parts.
pub fn breakable(text: &str) -> Markup {
    let separator = if text.contains('/') { '/' } else { '.' };
    html! { @for (index, part) in text.split_inclusive(separator).enumerate() { @if index > 0 { wbr; } (part) } }
}

/// Sets one of the harness's sentences, with whatever it has in backticks as code.
pub fn with_code(text: &str) -> Markup {
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced {
            @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } }
        } @else {
            (text)
        }
    }
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Capitalises `text` for a heading, except that a percentile keeps its small p.
pub fn heading(text: &str) -> String {
    if text.starts_with("p9") { text.to_owned() } else { capitalised(text) }
}

pub fn statistic_name(statistic: Statistic) -> &'static str {
    match statistic {
        Statistic::P50 => "median",
        Statistic::P99_9 => "p99.9",
        _ => statistic.name(),
    }
}

/// Returns the name of a time, such as "p95 time" or "p95 time to first token".
pub fn time_name(statistic: Statistic, phase: Option<&str>) -> String {
    let of_what = phase_named(phase).map(|phase| format!(" {}", time_of_phase(phase)));
    format!("{} time{}", statistic_name(statistic), of_what.unwrap_or_default())
}

pub fn throughput_name(phase: Option<&str>) -> &'static str {
    match phase_named(phase) {
        Some(Phase::Prefill) => "prompt tokens per second",
        Some(Phase::Decode) => "tokens per second",
        None => "items per second",
    }
}

/// Returns what the page calls `metric`. `phase` is that of the profile, if it is part of a generation.
pub fn metric_name(metric: Metric, phase: Option<&str>) -> String {
    let name = match metric {
        Metric::Latency(statistic) => return time_name(statistic, phase),
        Metric::Throughput => throughput_name(phase),
        Metric::Share => "share of the model's time",
        Metric::Slowdown => "time against the baseline",
        Metric::Drift => "time against the last release",
        Metric::Macs => "multiply-adds (MACs)",
        Metric::Flops => "FLOPs",
        Metric::Params => "parameters",
        Metric::Memory => "peak tensor memory",
        Metric::FirstRun => "first call after loading",
        Metric::OutputError => "change in the outputs",
        Metric::Resident => "peak memory of the process",
        Metric::Growth => "memory growth per run",
        Metric::LoadTime => "time to load",
        Metric::GraphBreaks => "graph breaks",
        Metric::Recompiles => "compilations after the first",
    };
    name.to_owned()
}

/// Says what a case checks, as in "Layer conv1: median time".
pub fn budget_name(case: &Case) -> String {
    let Some((subject, metric)) = case.target() else {
        return if case.profile.is_some() { "Running the model".to_owned() } else { case.name.clone() };
    };
    let figure = metric_name(metric, case.phase.as_deref());
    match subject {
        Subject::Total => format!("Whole model: {figure}"),
        Subject::Layer(name) => format!("Layer {name}: {figure}"),
        Subject::Pattern(pattern) => format!("Layers {pattern}: {figure}"),
        Subject::Op(kind) => format!("Operator {kind}: {figure}"),
    }
}

/// Describes a machine in one line.
pub fn describe_machine(machine: &Machine) -> String {
    let parts = [
        machine.label.as_ref().map(|label| format!("machine {label}")),
        Some(machine.cpu.clone()),
        machine.cpus.map(|cpus| plural(cpus, "CPU")),
        machine.os.clone(),
        machine.torch.as_ref().map(|version| format!("libtorch {version}")),
        machine.harness.as_ref().map(|version| format!("latency-budget {version}")),
    ];
    parts.into_iter().flatten().join(" · ")
}
