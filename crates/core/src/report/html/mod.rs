//! `report.html`: the report as one page, which needs no network. It is written for someone whose pull request has just
//! failed and who has not read the manual. So the failures come first, then the profiles that have them, and then the
//! rest. This file lays the page out, and each of the others draws one part of it.

mod cases;
mod changes;
mod charts;
mod failures;
mod headline;
mod icicle;
mod layers;
mod runs;
mod scenarios;
mod sections;
mod status;
mod sweeps;
mod table;
mod words;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::types::Report;
use sections::{Section, Sections};
use status::Status;

/// Returns the whole page.
pub fn render(report: &Report) -> String {
    let sections = Sections::new(report);
    let (failed, others): (Vec<_>, Vec<_>) =
        sections.in_order().partition(|section| section.status() == Status::Failed);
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
                    h1 { "Latency budgets" } " "
                    (tally(report))
                    (sections.navigation())
                    (words::glossary())
                }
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
                script { (PreEscaped(include_str!("tables.js"))) (PreEscaped(include_str!("icicle.js"))) }
            }
        }
    };
    page.into_string()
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
