//! `--export markdown`: writes the changes to the gate, the failures, a table of the profiles and the warnings as
//! Markdown. The text is kept small enough for a pull-request comment, and is also GitHub's step summary. Names and messages are set as code, so
//! that nothing from a model is read as markup.

use std::fmt::Write;

use crate::report::types::{GateChanges, Profile, Report, Verdict};
use crate::util::display::{count, duration, printable, signed_percent};

/// Each of the four sections may take this many bytes, since a comment on GitHub may have 65,536 characters.
const SECTION_BYTES: usize = 16_000;

/// Returns a run of backticks that is longer than any in `text`, and has at least `least` of them.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|character| character != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

/// Sets `text` as a code span, within which nothing is markup and nobody is mentioned.
fn code(text: &str) -> String {
    let fence = fence(text, 1);
    format!("{fence} {} {fence}", printable(text))
}

/// Sets `text` as a code span in a table. A `|` must be escaped there, since cells are split before spans are read.
fn code_in_a_cell(text: &str) -> String {
    code(text).replace('|', "\\|")
}

/// Appends as many of `items` as fit in a section, and says how many were left out.
fn section(text: &mut String, items: impl Iterator<Item = String>) {
    let limit = text.len() + SECTION_BYTES;
    let mut left_out = 0;
    for item in items {
        if left_out == 0 && text.len() + item.len() <= limit { *text += &item } else { left_out += 1 }
    }
    if left_out > 0 {
        let _ = writeln!(text, "\n{left_out} more are in report.html.");
    }
    text.push('\n');
}

pub fn render(report: &Report) -> String {
    let sign = match report.verdict() {
        Verdict::Pass => "✅",
        Verdict::Skipped => "⚠️",
        _ => "❌",
    };
    let remark = if report.gate_changes.is_some() { ", with a looser gate" } else { "" };
    let mut text = format!("### {sign} Latency budgets: {}{remark}\n\n", report.tally());
    text.extend(report.gate_changes.iter().map(gate_changes));
    let failures = report.failures().into_iter().map(|failure| {
        let message = failure.message();
        let fence = fence(&message, 3);
        format!("{}\n{fence}text\n{message}\n{fence}\n", code(&failure.first.name))
    });
    section(&mut text, failures);

    if !report.profiles.is_empty() {
        text += "| Profile | Device | Median | p95 | Against baseline | Drift | FLOPs | Parameters |\n|---|---|--:|--:|--:|--:|--:|--:|\n";
    }
    section(&mut text, report.profiles.iter().map(table_row));

    let undecided = report.profiles.iter().filter_map(|profile| {
        Some(format!("- Not checked in {}: {}\n", code(&profile.name), code(&report.left_undecided(profile)?)))
    });
    let unchecked = report.cases.iter().filter(|case| case.verdict == Verdict::Skipped);
    let unchecked = unchecked.map(|case| format!("- Not checked: {}: {}\n", code(&case.name), code(case.headline())));
    let warnings = report.profiles.iter().flat_map(|profile| {
        profile.warnings.iter().map(|warning| format!("- Warning for {}: {}\n", code(&profile.name), code(warning)))
    });
    let known_drift = report.profiles.iter().filter_map(|profile| {
        Some(format!("- Drift of {}: {}\n", code(&profile.name), code(&profile.describe_known_drift()?)))
    });
    section(&mut text, known_drift.chain(warnings).chain(undecided).chain(unchecked));
    text
}

/// Lists the ways in which a change loosens the gate.
pub fn gate_changes(changes: &GateChanges) -> String {
    let mut text = format!("**{}**, against {}:\n\n", GateChanges::HEADING, code(&changes.base));
    section(&mut text, changes.changes.iter().map(|change| format!("- {}\n", code(&change.sentence()))));
    text
}

fn table_row(profile: &Profile) -> String {
    let total = &profile.total;
    let latency = total.latency_ns.as_ref();
    let slowdown = profile.baseline.as_ref().map(|baseline| signed_percent(baseline.total.slowdown));
    let counted_run = profile.counted().map(|run| format!(" for {}", code_in_a_cell(&run.name))).unwrap_or_default();
    let cells = [
        Some(code_in_a_cell(&profile.name)),
        Some(profile.device.clone()),
        latency.map(|latency| duration(latency.p50)),
        latency.and_then(|latency| latency.p95).map(duration),
        slowdown.or(profile.same_as.as_ref().map(|_| "unchanged".to_owned())),
        profile.drift.as_ref().map(|drift| signed_percent(drift.total.slowdown)),
        total.flops.map(|flops| count(flops as f64) + &counted_run),
        total.params.map(|params| count(params as f64)),
    ];
    format!("| {} |\n", cells.map(Option::unwrap_or_default).join(" | "))
}
