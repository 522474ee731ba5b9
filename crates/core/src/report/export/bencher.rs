//! `--export bencher`: writes the totals and the budgeted parts in Bencher Metric Format, for the service Bencher to
//! track over time. There are two files. Every Bencher project reads version 0, and version 1 adds parameters, which
//! suit a sweep.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::figures::{Figures, tracked};
use crate::model::Subject;
use crate::report::types::{Profile, Report};

/// Returns Bencher's measures for one subject: those of its median, throughput and MACs that it has.
fn measures(profile: &Profile, figures: &Figures) -> Map<String, Value> {
    let throughput = profile.total.throughput.filter(|_| figures.subject == Subject::Total);
    let values = [
        ("latency", figures.latency.map(|latency| latency.p50)),
        ("throughput", throughput),
        ("macs", figures.macs.map(|macs| macs as f64)),
    ];
    values.into_iter().filter_map(|(measure, value)| Some((measure.to_owned(), json!({ "value": value? })))).collect()
}

/// One subject of one profile, with its measures.
struct Benchmark<'a> {
    profile: &'a Profile,
    subject: Subject,
    measures: Map<String, Value>,
}

fn benchmarks(report: &Report) -> impl Iterator<Item = Benchmark<'_>> {
    let all = report.profiles.iter().flat_map(|profile| {
        tracked(report, profile).map(move |figures| Benchmark {
            profile,
            measures: measures(profile, &figures),
            subject: figures.subject,
        })
    });
    all.filter(|benchmark| !benchmark.measures.is_empty())
}

/// Returns the file in version 0, where each point of a sweep is a benchmark of its own.
pub fn version_0(report: &Report) -> Value {
    benchmarks(report)
        .map(|Benchmark { profile, subject, measures }| (format!("{}::{subject}", profile.name), Value::from(measures)))
        .collect()
}

/// Returns the file in version 1, where the points of a sweep are variants of one benchmark.
pub fn version_1(report: &Report) -> Value {
    let mut variants: IndexMap<String, Vec<Value>> = IndexMap::new();
    for Benchmark { profile, subject, measures } in benchmarks(report) {
        let variant = json!({ "parameters": profile.sweep, "measures": measures });
        variants.entry(format!("{}::{subject}", profile.sweep_name())).or_default().push(variant);
    }
    json!(variants)
}
