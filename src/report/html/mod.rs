//! `report.html`: one file, which needs no network.

mod cases;
mod charts;
mod layers;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Machine, Profile, Report};
use crate::display::{bytes, count, duration, plural, signed_percent};

pub fn render(report: &Report) -> String {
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
                    nav { @for (index, profile) in report.profiles.iter().enumerate() { a href={ "#profile-" (index) } { (profile.name) } " " } }
                }
                (cases::failures(report))
                @for points in report.sweeps() {
                    section.sweep { h2 { (points[0].table()) " sweep" } (charts::sweep(points)) }
                }
                @for (index, profile) in report.profiles.iter().enumerate() {
                    section.profile id={ "profile-" (index) } { (self::profile(report, profile)) }
                }
                (cases::without_profile(report))
                footer {
                    (machine(&report.machine))
                    @if let Some(run) = &report.provenance {
                        @for part in run.revision().iter().chain([&run.time]) { " · " (part) }
                    }
                }
                script { (PreEscaped(include_str!("tables.js"))) }
            }
        }
    };
    page.into_string()
}

fn profile(report: &Report, profile: &Profile) -> Markup {
    let total = &profile.total;
    let figures = [
        ("median", profile.median().map(duration)),
        ("p95", total.latency_ns.as_ref().and_then(|latency| latency.p95).map(duration)),
        ("against baseline", profile.baseline.as_ref().map(|baseline| signed_percent(baseline.total.slowdown))),
        ("samples a second", total.throughput.map(count)),
        ("FLOPs", total.flops.map(|flops| count(flops as f64))),
        ("parameters", total.params.map(|params| count(params as f64))),
        ("peak memory", total.memory_bytes.map(|peak| bytes(peak as f64))),
        ("first run", total.first_run_ns.map(duration)),
        ("calibration scale", (profile.scale != 1.0).then(|| format!("× {:.2}", profile.scale))),
    ];
    html! {
        h2 { (profile.name) }
        p.note { (profile.conditions()) @if let Some(own) = &profile.machine { ". " (machine(own)) } }
        dl.figures { @for (label, value) in figures { @if let Some(value) = value { div { dd { (value) } dt { (label) } } } } }
        @if let Some(source) = &profile.same_as { p.note { "The baseline was not run: " (source) " has the same model, settings and code." } }
        @for warning in &profile.warnings { p.warning { (warning) } }
        (layers::changes(profile))
        (layers::icicle(report, profile))
        (charts::runs(profile))
        (cases::of_profile(report, profile))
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
            details open[rows <= ROWS_UNFOLDED] {
                summary { (title) " (" (rows) ")" }
                input type="search" placeholder="Filter" aria-label={ "Filter " (title) };
                div.scroll { table class=(title.to_lowercase()) {
                    thead { tr { @for heading in headings { th { button { (heading) } } } } }
                    tbody { (body) }
                } }
            }
        }
    }
}
