//! Bencher Metric Format. Every Bencher project reads version 0; version 1 adds parameters.

use serde_json::{Map, Value, json};

use super::{Figures, tracked};
use crate::model::Subject;
use crate::report::{Profile, Report};

fn measures(profile: &Profile, figures: &Figures) -> Map<String, Value> {
    let throughput = profile.total.throughput.filter(|_| figures.subject == Subject::Total);
    let values = [
        ("latency", figures.latency.map(|latency| latency.p50)),
        ("throughput", throughput),
        ("macs", figures.macs.map(|macs| macs as f64)),
    ];
    values.into_iter().filter_map(|(measure, value)| Some((measure.to_owned(), json!({ "value": value? })))).collect()
}

fn benchmarks(report: &Report) -> impl Iterator<Item = (&Profile, String, Map<String, Value>)> {
    let all = report.profiles.iter().flat_map(|profile| {
        tracked(report, profile).map(move |figures| (profile, figures.subject.to_string(), measures(profile, &figures)))
    });
    all.filter(|(_, _, measures)| !measures.is_empty())
}

pub fn version_0(report: &Report) -> Value {
    benchmarks(report)
        .map(|(profile, label, measures)| (format!("{}::{label}", profile.name), Value::from(measures)))
        .collect()
}

/// The points of a sweep are variants of one benchmark.
pub fn version_1(report: &Report) -> Value {
    let mut variants: indexmap::IndexMap<String, Vec<Value>> = indexmap::IndexMap::new();
    for (profile, label, measures) in benchmarks(report) {
        let variant = json!({ "parameters": profile.sweep, "measures": measures });
        variants.entry(format!("{}::{label}", profile.sweep_name())).or_default().push(variant);
    }
    json!(variants)
}
