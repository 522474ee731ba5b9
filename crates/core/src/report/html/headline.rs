//! The top of a profile's section on the HTML page. It says in sentences how the profile was measured, shows its main
//! figures, and gives any reasons to doubt them.

use itertools::Itertools;
use maud::{Markup, html};

use super::words::{describe_machine, metric_name, with_code};
use crate::model::Metric;
use crate::profile::Phase;
use crate::report::types::{Profile, Report};
use crate::stats::Statistic;
use crate::util::display::{bytes, count, duration, number, plural, signed_percent};

/// A metric and its value, if that was measured.
type Figure = (Metric, Option<String>);

fn what_a_run_is(phase: Phase) -> &'static str {
    match phase {
        Phase::Prefill => "Each run reads the whole prompt and gives the first token.",
        Phase::Decode => "Each run generates one more token, after the first.",
    }
}

/// Says in a few sentences how the profile was run.
fn conditions(profile: &Profile) -> String {
    let runtime = profile.runtime.as_ref().map(|runtime| format!(" in {runtime}")).unwrap_or_default();
    let build = profile.cargo_profile.as_ref().map(|name| format!(", in a {name} build")).unwrap_or_default();
    let threads = plural(profile.threads, "thread");
    let run = if profile.load.is_some() { "request" } else { "run" };
    let memory = match profile.allocator.as_str() {
        "steady" => Some("Freed memory was kept for reuse, so the times can be lower than in production."),
        "auto" => Some("Both it and its baseline kept freed memory for reuse, to make the comparison less noisy."),
        _ => None,
    };
    let sentences = [
        Some(format!("Ran on {}{runtime} with {threads}{build}.", profile.device)),
        profile.processes.map(|processes| {
            format!("The times are from {} in {}.", plural(profile.samples, run), plural(processes, "process"))
        }),
        profile.baseline.as_ref().and_then(|comparison| comparison.pairs.zip(comparison.processes)).map(
            |(pairs, processes)| {
                format!("The comparison is from {} of runs in {}.", plural(pairs, "pair"), plural(processes, "process"))
            },
        ),
        profile.generation_phase().map(what_a_run_is).map(str::to_owned),
        memory.map(str::to_owned),
        (profile.scale != 1.0)
            .then(|| format!("Time limits were multiplied by {:.2} to suit this machine's speed.", profile.scale)),
        profile
            .same_as
            .as_ref()
            .map(|source| format!("The baseline was not run, because {source} has the same model, settings and code.")),
        profile.machine.as_ref().map(|machine| format!("It had another machine: {}.", describe_machine(machine))),
    ];
    sentences.into_iter().flatten().join(" ")
}

/// Returns the figures that describe all the runs, and not only the counted one.
fn of_all_runs(report: &Report, profile: &Profile) -> Vec<Figure> {
    let total = &profile.total;
    let baseline = profile.baseline.as_ref();
    let is_shown = |statistic: &Statistic| {
        matches!(statistic, Statistic::P50 | Statistic::P95) || report.budget_on(profile, *statistic).is_some()
    };
    let time = |statistic| total.latency_ns.as_ref()?.get(statistic).map(duration);
    let times =
        Statistic::ALL.into_iter().filter(is_shown).map(|statistic| (Metric::Latency(statistic), time(statistic)));
    let others = [
        (Metric::Slowdown, baseline.map(|baseline| signed_percent(baseline.total.slowdown))),
        (Metric::Drift, profile.drift.as_ref().map(|drift| signed_percent(drift.total.slowdown))),
        (
            Metric::OutputError,
            baseline.and_then(|baseline| baseline.output_error).map(|error| number(100.0 * error) + "%"),
        ),
        (Metric::Throughput, total.throughput.map(count)),
        (Metric::Flops, total.flops.filter(|_| profile.counted().is_none()).map(|flops| count(flops as f64))),
        (Metric::Params, total.params.map(|params| count(params as f64))),
        (Metric::Memory, total.memory_bytes.map(|peak| bytes(peak as f64))),
        (Metric::Resident, total.resident_bytes.map(|peak| bytes(peak as f64))),
        (Metric::Growth, total.growth_bytes.map(|kept| bytes(kept as f64))),
        (Metric::LoadTime, total.load_time_ns.map(duration)),
        (Metric::FirstRun, total.first_run_ns.map(duration)),
    ];
    times.chain(others).collect()
}

fn figures(profile: &Profile, figures: &[Figure]) -> Markup {
    html! {
        dl.figures {
            @for (metric, value) in figures {
                @if let Some(value) = value { div { dt { (metric_name(*metric, profile.phase.as_deref())) } dd { (value) } } }
            }
        }
    }
}

pub fn headline(report: &Report, profile: &Profile) -> Markup {
    let flops = (Metric::Flops, profile.total.flops.map(|flops| count(flops as f64)));
    let of_all_runs = of_all_runs(report, profile);
    html! {
        p.note.conditions { (conditions(profile)) }
        @if let Some(run) = profile.counted() {
            div.groups {
                div { h4 { "Over all the runs" } (figures(profile, &of_all_runs)) }
                div {
                    h4 { "For " (run.name) ", which is the most work" }
                    (figures(profile, &[(Metric::MEDIAN, run.latency_ns.as_ref().map(|time| duration(time.p50))), flops]))
                }
            }
        } @else {
            (figures(profile, &of_all_runs))
        }
        @for warning in &profile.warnings { p.warning { b { "Warning: " } (with_code(warning)) } }
    }
}
