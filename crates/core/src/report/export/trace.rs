//! `--export trace`: writes one run of each profile as Chrome trace events, which Perfetto shows as a timeline. Each
//! profile is a process there, with its operators nested inside its layers.

use serde_json::{Value, json};

use crate::report::types::Report;

pub fn render(report: &Report) -> Value {
    let mut events = Vec::new();
    for (process, profile) in (1..).zip(&report.profiles) {
        events.push(json!({ "ph": "M", "name": "process_name", "pid": process, "args": { "name": profile.name } }));
        events.extend(profile.spans.iter().map(|span| {
            json!({
                "ph": "X",
                "name": if span.name.is_empty() { &profile.name } else { &span.name },
                "cat": if span.operator { "operator" } else { "layer" },
                "ts": span.start_ns / 1e3,
                "dur": span.duration_ns / 1e3,
                "pid": process,
                "tid": 1,
            })
        }));
    }
    json!({ "traceEvents": events, "displayTimeUnit": "ns" })
}
