//! `report.html`: one file, which needs no network.

mod anchors;
mod cases;
mod changes;
mod charts;
mod failures;
mod icicle;
mod layers;
mod scenarios;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Case, Machine, Profile, Report};
use crate::display::{bytes, count, duration, number, plural, signed_percent};
use anchors::Anchors;

pub fn render(report: &Report) -> String {
    let anchors = Anchors::new(report);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
                title { "Latency budgets: " (report.tally()) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { "Latency budgets" }
                    p.tally.(report.verdict().name()) { (report.tally()) }
                    (anchors.navigation())
                }
                (failures::failures(report, &anchors))
                @for points in report.sweeps() {
                    section.sweep { h2 { (points[0].sweep_name()) " sweep" } (charts::sweep(points)) (scenarios::load_sweep(points)) }
                }
                @for profile in &report.profiles {
                    @let section = anchors.section(&profile.name);
                    section.profile id=(section.id) { (self::profile(report, profile, &section.cases)) }
                }
                @for (name, section) in anchors.unloaded() {
                    section.unloaded id=(section.id) {
                        h2 { @if let Some(name) = name { (name) ": not measured" } @else { "Not measured" } }
                        (cases::table(&section.cases))
                    }
                }
                footer {
                    (machine(&report.machine))
                    @if let Some(run) = &report.provenance {
                        @for part in run.revision().iter().chain([&run.time]) { " · " (part) }
                    }
                }
                script { (PreEscaped(include_str!("tables.js"))) (PreEscaped(include_str!("icicle.js"))) }
            }
        }
    };
    page.into_string()
}

fn profile(report: &Report, profile: &Profile, cases: &[&Case]) -> Markup {
    let total = &profile.total;
    let figures = [
        ("median", profile.median().map(duration)),
        ("p95", total.latency_ns.as_ref().and_then(|latency| latency.p95).map(duration)),
        ("against baseline", profile.baseline.as_ref().map(|baseline| signed_percent(baseline.total.slowdown))),
        ("output error", profile.baseline.as_ref().and_then(|it| it.output_error).map(|it| number(100.0 * it) + "%")),
        ("items/s", total.throughput.map(count)),
        ("FLOPs", total.flops.map(|flops| count(flops as f64))),
        ("parameters", total.params.map(|params| count(params as f64))),
        ("peak memory", total.memory_bytes.map(|peak| bytes(peak as f64))),
        ("resident", total.resident_bytes.map(|peak| bytes(peak as f64))),
        ("kept in each run", total.growth_bytes.map(|kept| bytes(kept as f64))),
        ("load time", total.load_time_ns.map(duration)),
        ("first run", total.first_run_ns.map(duration)),
        ("calibration scale", (profile.scale != 1.0).then(|| format!("× {:.2}", profile.scale))),
    ];
    html! {
        h2 { (profile.name) }
        p.note { (profile.conditions()) @if let Some(own) = &profile.machine { ". " (machine(own)) } }
        dl.figures { @for (label, value) in figures { @if let Some(value) = value { div { dd { (value) } dt { (label) } } } } }
        @if let Some(source) = &profile.same_as { p.note { "The baseline was not run: " (source) " has the same model, settings and code." } }
        @for warning in &profile.warnings { p.warning { (warning) } }
        (changes::changes(profile))
        (icicle::icicle(report, profile))
        (charts::runs(profile))
        (scenarios::positions(profile))
        (scenarios::load(profile))
        (scenarios::inputs(profile))
        (cases::table(cases))
        (layers::table(report, profile))
        (layers::operators(profile))
    }
}

fn machine(machine: &Machine) -> String {
    let parts = [
        machine.label.as_ref().map(|label| format!("machine {label}")),
        Some(machine.cpu.clone()),
        machine.cpus.map(|cpus| plural(cpus, "CPU")),
        machine.os.clone(),
        (!machine.torch.is_empty()).then(|| format!("libtorch {}", machine.torch)),
        machine.harness.as_ref().map(|version| format!("latency-budget {version}")),
    ];
    parts.into_iter().flatten().join(" · ")
}

/// A cell that sorts by `value`.
fn sortable(value: Option<f64>, show: impl FnOnce(f64) -> String) -> Markup {
    html! { @if let Some(value) = value { td data-v=(value as f32) { (show(value)) } } @else { td {} } }
}

/// A table to sort and filter. A long one starts folded.
fn data_table(title: &str, headings: &[&str], rows: usize, body: Markup) -> Markup {
    const ROWS_UNFOLDED: usize = 30;
    html! {
        @if rows > 0 {
            details.table open[rows <= ROWS_UNFOLDED] {
                summary { (title) " (" (rows) ")" }
                input type="search" autocomplete="off" placeholder="Name or pattern" aria-label={ "Filter " (title) };
                " " output.note {}
                div.scroll { table class=(title.to_lowercase()) {
                    thead { tr { @for heading in headings { th { button { (heading) } } } } }
                    tbody { (body) }
                } }
            }
        }
    }
}
