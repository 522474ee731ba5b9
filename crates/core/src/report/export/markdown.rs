//! Markdown that fits a pull-request comment.

use std::fmt::Write;

use crate::report::{Report, Verdict};
use crate::util::display::{count, duration, printable, signed_percent};

/// GitHub takes 65,536 characters. Each of the three sections gets this many bytes.
const SECTION_BYTES: usize = 20_000;

/// One more backtick than any run of them in `text`.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|character| character != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

/// Within a code span nothing is markup, and nobody is mentioned.
fn code(text: &str) -> String {
    let fence = fence(text, 1);
    format!("{fence} {} {fence}", printable(text))
}

fn section(text: &mut String, items: impl Iterator<Item = String>) {
    let (limit, mut left_out) = (text.len() + SECTION_BYTES, 0);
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
    let mut text = format!("### {sign} Latency budgets: {}\n\n", report.tally());
    let failures = report.failures().into_iter().map(|failure| {
        let message = failure.message();
        let fence = fence(&message, 3);
        format!("{}\n{fence}text\n{message}\n{fence}\n", code(&failure.first.name))
    });
    section(&mut text, failures);

    if !report.profiles.is_empty() {
        text += "| Profile | Device | Median | p95 | Against baseline | FLOPs | Parameters |\n|---|---|--:|--:|--:|--:|--:|\n";
    }
    let rows = report.profiles.iter().map(|profile| {
        let (total, latency) = (&profile.total, profile.total.latency_ns.as_ref());
        let cells = [
            // A table splits its cells before it reads code spans.
            Some(code(&profile.name).replace('|', "\\|")),
            Some(profile.device.clone()),
            latency.map(|latency| duration(latency.p50)),
            latency.and_then(|latency| latency.p95).map(duration),
            profile
                .baseline
                .as_ref()
                .map(|baseline| signed_percent(baseline.total.slowdown))
                .or(profile.same_as.as_ref().map(|_| "unchanged".to_owned())),
            total.flops.map(|flops| {
                let input = profile.counted().map(|run| format!(" for {}", code(&run.name).replace('|', "\\|")));
                count(flops as f64) + &input.unwrap_or_default()
            }),
            total.params.map(|params| count(params as f64)),
        ];
        format!("| {} |\n", cells.map(Option::unwrap_or_default).join(" | "))
    });
    section(&mut text, rows);

    let undecided = report.profiles.iter().filter_map(|profile| {
        Some(format!("- Not checked in {}: {}\n", code(&profile.name), code(&report.left_undecided(profile)?)))
    });
    let unchecked = report.cases.iter().filter(|case| case.verdict == Verdict::Skipped);
    let unchecked = unchecked.map(|case| format!("- Not checked: {}: {}\n", code(&case.name), code(case.headline())));
    let warnings = report.profiles.iter().flat_map(|profile| {
        profile.warnings.iter().map(|warning| format!("- Warning for {}: {}\n", code(&profile.name), code(warning)))
    });
    section(&mut text, warnings.chain(undecided).chain(unchecked));
    text
}
