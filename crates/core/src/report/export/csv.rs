//! `--export csv`: writes a row for each profile's total, each layer and each kind of operator, for a spreadsheet or a
//! data frame. Names come from the model, so any that a spreadsheet would run as a formula are escaped.

use anyhow::Result;

use super::figures::figures;
use crate::report::types::Report;

/// Puts an apostrophe before a name that begins like a formula, so that a spreadsheet does not run it.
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
        for row in figures(profile) {
            let times = (
                row.latency.map(|latency| latency.p50),
                row.latency.and_then(|latency| latency.p95),
                row.latency.and_then(|latency| latency.mean),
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
