//! Cases, each with its interval drawn against its limit.

use maud::{Markup, html};

use super::{data_table, sortable};
use crate::display::percent;
use crate::report::{Case, Profile, Report};

/// More failures than this are in their profiles' tables only.
const FAILURES_IN_FULL: usize = 50;

/// A track from zero, with a bar for the interval, a dot for the estimate and a line for the limit.
fn interval(case: &Case) -> Markup {
    let (Some(estimate), Some(limit)) = (case.estimate, case.limit) else { return html! {} };
    let start = case.lower.unwrap_or(estimate).min(0.0);
    let end = 1.1 * limit.max(estimate).max(case.upper.unwrap_or(0.0).min(2.0 * estimate.max(limit)));
    let [lower, middle, upper, limit] = [case.lower.unwrap_or(start), estimate, case.upper.unwrap_or(end), limit]
        .map(|value| (100.0 * (value - start) / (end - start)).min(100.0));
    html! { div.interval style=(format!("--l:{lower:.1};--e:{middle:.1};--u:{upper:.1};--m:{limit:.1}")) { i {} } }
}

pub fn failures(report: &Report) -> Markup {
    let failed = report.failures();
    html! {
        @if !failed.is_empty() {
            section #failures {
                h2 { "Failures" }
                @for failure in failed.iter().take(FAILURES_IN_FULL) {
                    @let case = failure.first;
                    article.failed {
                        h3 { (case.name) }
                        pre { (failure.message()) }
                        @if case.estimate.is_some() {
                            (interval(case))
                            p.note { "● measured " (case.show(case.estimate)) " · ┃ limit " (case.show(case.limit)) }
                        }
                    }
                }
                @if failed.len() > FAILURES_IN_FULL { p { (failed.len() - FAILURES_IN_FULL) " more are in the tables below." } }
            }
        }
    }
}

fn table(mut cases: Vec<&Case>, name: fn(&Case) -> String) -> Markup {
    cases.sort_by_key(|case| !case.failed);
    let rows = html! {
        @for case in &cases {
            tr class=(if case.failed { "failed" } else { case.verdict.name() }) {
                td { (name(case)) }
                td { (case.verdict.name()) }
                (sortable(case.estimate, |value| case.show(Some(value))))
                (sortable(case.limit, |value| case.show(Some(value))))
                (sortable(case.used(), |used| percent((used * 100.0).round() / 100.0)))
                td { @if case.estimate.is_some() { (interval(case)) } @else { (case.headline()) } }
            }
        }
    };
    data_table(
        "Cases",
        &["Case", "Verdict", "Measured", "Limit", "Used", "Interval against the limit"],
        cases.len(),
        rows,
    )
}

pub fn of_profile(report: &Report, profile: &Profile) -> Markup {
    table(report.cases_of(profile).collect(), Case::short_name)
}

pub fn without_profile(report: &Report) -> Markup {
    let measured: std::collections::HashSet<&str> =
        report.profiles.iter().map(|profile| profile.name.as_str()).collect();
    let cases: Vec<&Case> = report
        .cases
        .iter()
        .filter(|case| case.profile.as_deref().is_none_or(|name| !measured.contains(name)))
        .collect();
    html! { @if !cases.is_empty() { section { h2 { "Not measured" } (table(cases, |case| case.name.clone())) } } }
}
