//! Cases, each with its interval drawn against its limit.

use maud::{Markup, html};

use super::{data_table, sortable};
use crate::profile::Subject;
use crate::report::Case;
use crate::report::views::used_part;

/// A track from zero, with a bar for the interval, a dot for the estimate and a line for the limit.
pub fn interval(case: &Case) -> Markup {
    let (Some(estimate), Some(limit)) = (case.estimate, case.limit) else { return html! {} };
    let start = case.lower.unwrap_or(estimate).min(0.0);
    let end = 1.1 * limit.max(estimate).max(case.upper.unwrap_or(0.0).min(2.0 * estimate.max(limit)));
    let [lower, middle, upper, limit] = [case.lower.unwrap_or(start), estimate, case.upper.unwrap_or(end), limit]
        .map(|value| (100.0 * (value - start) / (end - start)).min(100.0));
    let label = format!("measured {}, limit {}", case.show_measured(), case.show(case.limit));
    html! { div.interval role="img" aria-label=(label) style=(format!("--l:{lower:.1};--e:{middle:.1};--u:{upper:.1};--m:{limit:.1}")) { i {} } }
}

pub fn table(cases: &[&Case]) -> Markup {
    let mut cases = cases.to_vec();
    cases.sort_by_key(|case| !case.failed);
    let rows = html! {
        @for case in &cases {
            tr class=(if case.failed { "failed" } else { case.verdict.name() }) data-name=[case.subject.as_ref().map(Subject::name)] {
                td { (case.short_name()) }
                td { (case.verdict.name()) }
                (sortable(case.estimate, |_| case.show_measured()))
                (sortable(case.limit, |value| case.show(Some(value))))
                (sortable(case.used(), used_part))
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
