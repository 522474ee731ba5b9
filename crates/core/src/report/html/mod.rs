//! `report.html`: the report as one page, which needs no network. It is written for someone whose pull request has just
//! failed and who has not read the manual. So the failures come first, then the profiles that have them, and then the
//! rest. This file lays the page out, and each of the others draws one part of it.

mod bisection;
mod cases;
mod changes;
mod charts;
mod failures;
mod gate_changes;
mod headline;
mod icicle;
mod layers;
mod page;
mod runs;
mod scenarios;
mod sections;
mod status;
mod sweeps;
mod table;
mod words;

use maud::{Markup, html};

use super::types::Report;
pub use bisection::render_bisection;
use sections::{Section, Sections};
use status::Status;

/// Returns the whole page.
pub fn render(report: &Report) -> String {
    let sections = Sections::new(report);
    let (failed, others): (Vec<_>, Vec<_>) =
        sections.in_order().partition(|section| section.status() == Status::Failed);
    let body = html! {
        header {
            h1 { "Latency budgets" } " "
            (tally(report))
            (sections.navigation())
            (words::glossary())
        }
        (gate_changes::gate_changes(report))
        (failures::failures(report, &sections))
        @for section in failed { (self::section(report, section)) }
        @for points in report.sweeps() { (sweeps::sweep(report, points, &sections)) }
        @for section in others { (self::section(report, section)) }
        footer {
            (words::describe_machine(&report.machine))
            @if let Some(run) = &report.provenance {
                @for part in run.revision().iter().chain([&run.time]) { " · " (part) }
            }
        }
    };
    page::page(&format!("Latency budgets: {}", report.tally()), body)
}

/// Draws the number of cases with each status, each in the colour of that status.
fn tally(report: &Report) -> Markup {
    let cases_with = |status| report.cases.iter().filter(|case| Status::of(case) == status).count();
    let counts = Status::ALL.into_iter().map(|status| (status, cases_with(status))).filter(|(_, cases)| *cases > 0);
    html! {
        p.tally.(report.verdict().name()) {
            @for (index, (status, cases)) in counts.enumerate() {
                @if index > 0 { ", " }
                span class=(status.name()) { (cases) " " (status.name()) }
            }
            @if report.cases.is_empty() { "nothing was checked" }
        }
    }
}

/// Draws one profile's section.
fn section(report: &Report, section: &Section) -> Markup {
    let status = section.status().name();
    html! {
        section.profile id=(section.id) {
            h2 { (section.name.unwrap_or("The run as a whole")) " " span.badge.(status) { (status) } }
            @if let Some(profile) = section.profile {
                (headline::headline(report, profile))
                (changes::changes(profile))
                (changes::drift(profile))
                (cases::table(&section.cases))
                (scenarios::load(report, profile))
                (scenarios::inputs(report, profile))
                (scenarios::positions(profile))
                (icicle::icicle(report, profile))
                (runs::charts(profile))
                (layers::table(report, profile))
                (layers::operators(profile))
            } @else {
                @if section.name.is_some() { p.note { "It was not measured." } }
                (cases::table(&section.cases))
            }
        }
    }
}
