//! github-action-benchmark's `customSmallerIsBetter`.

use serde_json::{Value, json};

use crate::report::Report;
use crate::util::display::plural;

pub fn render(report: &Report) -> Value {
    let entries = report.profiles.iter().flat_map(|profile| {
        super::tracked(report, profile).filter_map(move |figures| {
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
