//! The HTML page's table of a profile's budgets. Each row has the result, what was measured, the limit, and a small
//! drawing of the confidence interval against the limit. The cards of failures use the same drawing and phrases.

use maud::{Markup, html};

use super::status::Status;
use super::table::{Cell, Table};
use super::words::{breakable, budget_name, with_code};
use crate::model::Subject;
use crate::report::types::{Case, Verdict};

/// The note that says how to read the drawings of intervals.
pub const KEY: &str =
    "The dot is what was measured, the band is where the true figure probably lies, and the upright line is the limit.";

/// Draws a track that includes zero, with a band for the interval, a dot for the estimate and a line for the limit.
pub fn interval(case: &Case) -> Markup {
    let (Some(estimate), Some(limit)) = (case.estimate, case.limit) else { return html! {} };
    let start = case.lower.unwrap_or(estimate).min(limit).min(0.0);
    // A very wide interval runs off the end of the track, so that the dot and the line stay apart.
    let furthest_upper = case.upper.unwrap_or(0.0).min(2.0 * estimate.max(limit));
    let end = 1.1 * limit.max(estimate).max(furthest_upper).max(0.0);
    let percent_along = |value: f64| (100.0 * (value - start) / (end - start)).min(100.0);
    let lower = percent_along(case.lower.unwrap_or(start));
    let middle = percent_along(estimate);
    let upper = percent_along(case.upper.unwrap_or(end));
    let limit = percent_along(limit);
    let label = format!("measured {}, limit {}", case.show_measured(), case.show(case.limit));
    html! { div.interval role="img" aria-label=(label) style=(format!("--l:{lower:.1};--e:{middle:.1};--u:{upper:.1};--m:{limit:.1}")) { i {} } }
}

/// Returns the limit in words, such as "at most 2 ms".
pub fn limit(case: &Case) -> String {
    format!("{} {}", if case.is_a_minimum() { "at least" } else { "at most" }, case.show(case.limit))
}

/// Returns the result in words, such as "failed: 1.4 ms over" or "passed: 300 µs to spare".
fn result(case: &Case) -> String {
    // The gap between two percentages would be read as a third percentage, so those get only the word.
    let figures = case.estimate.zip(case.limit).filter(|_| case.unit.as_deref() != Some("fraction"));
    let distance = figures.map(|(estimate, limit)| estimate - limit);
    let excess = distance.map(|distance| if case.is_a_minimum() { -distance } else { distance });
    let show = |amount: f64| case.show(Some(amount));
    match (case.verdict, excess) {
        (Verdict::Error, _) => "error".to_owned(),
        (Verdict::Inconclusive, _) if case.failed => "undecided, which fails".to_owned(),
        (Verdict::Fail, Some(excess)) if excess > 0.0 => {
            format!("failed: {} {}", show(excess), if case.is_a_minimum() { "short" } else { "over" })
        }
        (Verdict::Pass, Some(excess)) if excess < 0.0 => format!("passed: {} to spare", show(-excess)),
        _ => Status::of(case).name().to_owned(),
    }
}

/// Returns the first line of the case's message, without the name of its profile.
pub fn without_profile(case: &Case) -> &str {
    let rest = case.profile.as_ref().and_then(|profile| case.headline().strip_prefix(profile)?.strip_prefix(": "));
    rest.unwrap_or(case.headline())
}

/// Returns why the case was left undecided, or why it has no figure.
pub fn reason(case: &Case) -> Option<&str> {
    let why = case.message.lines().find_map(|line| line.strip_prefix("  why ")).map(str::trim_start);
    why.or_else(|| case.estimate.is_none().then(|| without_profile(case)))
}

fn name(case: &Case) -> Cell {
    // The filter also searches the subject's bare name, since a pattern must match up to the end of a name.
    let subject = case.subject.as_ref().map(Subject::name);
    html! { span title=(case.name) data-name=[subject] { (breakable(&budget_name(case))) } }.into()
}

/// Draws the table, with the failed cases first.
pub fn table(cases: &[&Case]) -> Markup {
    let mut cases = cases.to_vec();
    cases.sort_by_key(|case| Status::of(case));
    let has_intervals = cases.iter().any(|case| case.estimate.is_some());
    Table::new("cases", &cases)
        .row_class(|case| Some(Status::of(case).name()))
        .column("Budget", "name", |case| Some(name(case)))
        .column("Result", "result", |case| Some(html! { (result(case)) }.into()))
        .column("Measured", "figure measured", |case| Some(Cell::figure(case.estimate?, case.show_measured())))
        .column("Limit", "figure limit", |case| Some(Cell::figure(case.limit?, limit(case))))
        .column(if has_intervals { "Against the limit" } else { "Why" }, "text detail", |case| {
            Some(
                html! { (interval(case)) @if let Some(reason) = reason(case) { span.reason { (with_code(reason)) } } }
                    .into(),
            )
        })
        .render(&format!("Budgets ({})", cases.len()), if has_intervals { KEY } else { "" })
}
