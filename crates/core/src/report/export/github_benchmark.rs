//! `--export github-benchmark`: writes the median times of the totals and the budgeted parts for
//! github-action-benchmark, which charts them over a repository's history. The file is in that action's
//! `customSmallerIsBetter` format.

use serde_json::{Value, json};

use super::figures::tracked;
use crate::report::types::Report;
use crate::util::display::plural;

pub fn render(report: &Report) -> Value {
    let entries = report.profiles.iter().flat_map(|profile| {
        tracked(report, profile).filter_map(move |figures| {
            Some(json!({
                "name": format!("{}::{}", profile.name, figures.subject),
                "unit": "ns",
                "value": figures.latency?.p50,
                "extra": format!("median of {} on {}", plural(profile.samples, "run"), profile.device),
            }))
        })
    });
    entries.collect()
}
