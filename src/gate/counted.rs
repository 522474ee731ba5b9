//! The figures that one traced run gives exactly.

use super::measurement::Findings;
use crate::display::joined;
use crate::profile::{Metric, Profile, Subject};

/// The value of an untimed metric for a subject that ran, or why it cannot be had.
pub fn value(findings: &Findings, profile: &Profile, subject: &Subject, metric: Metric) -> Result<u64, String> {
    if let Some(reason) = &findings.inspection.structure.without_operators {
        return Err(format!("`{}` cannot be budgeted: {reason}", metric.key()));
    }
    let counts = &findings.counts;
    let macs = match (metric, subject) {
        (Metric::Memory, _) => return Ok(findings.inspection.peak_bytes.ok_or("the memory was not measured")?),
        (Metric::Params, Subject::Layer(name)) => return Ok(counts.params(name).ok_or("the parameters are hidden")?),
        (Metric::Params, _) => return Ok(counts.params("").ok_or("the parameters are hidden")?),
        _ if !profile.settings.count => {
            return Err(format!("`{}` cannot be budgeted with `count = false`", metric.key()));
        }
        (_, Subject::Total) => counts.layer_macs.get(""),
        (_, Subject::Layer(name)) => counts.layer_macs.get(name),
        (_, Subject::Op(kind)) => counts.kind_macs.get(kind),
    };
    let macs = macs.ok_or("it did not run when the operators were traced")?;
    let exact = macs.exact().ok_or_else(|| {
        let quoted = joined(macs.uncounted.iter().map(|name| format!("\"{name}\"")), ", ");
        format!(
            "there is no FLOP formula for {}. To count that as zero, set ignore_ops = [{quoted}]",
            joined(&macs.uncounted, ", ")
        )
    })?;
    Ok(if metric == Metric::Flops { exact.saturating_mul(2) } else { exact })
}
