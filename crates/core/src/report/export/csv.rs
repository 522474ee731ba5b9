//! A row for each total, layer and kind of operator.

use anyhow::Result;

use crate::report::Report;

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn as_text(name: &str) -> String {
    let formula = name.starts_with(['\t', '\r']) || name.trim_start().starts_with(['=', '+', '-', '@']);
    if formula { format!("'{name}") } else { name.to_owned() }
}

pub fn render(report: &Report) -> Result<Vec<u8>> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    writer.write_record([
        "profile", "device", "scope", "name", "type", "calls", "p50_ns", "p95_ns", "mean_ns", "self_ns", "macs",
        "params",
    ])?;
    for profile in &report.profiles {
        for row in super::figures(profile) {
            let times = (
                row.latency.map(|it| it.p50),
                row.latency.and_then(|it| it.p95),
                row.latency.and_then(|it| it.mean),
                row.self_ns,
            );
            let names = (
                as_text(&profile.name),
                &profile.device,
                row.subject.scope(),
                as_text(row.subject.name()),
                as_text(row.r#type),
            );
            writer.serialize((names, row.calls, times, row.macs, row.params))?;
        }
    }
    Ok(writer.into_inner()?)
}
