//! GitHub Actions: the step summary, and annotations on the budgets' lines.

use std::fs::OpenOptions;
use std::io::Write;

use anyhow::{Context, Result};

use super::Report;
use super::export::markdown;

/// GitHub shows no more than this many for a step.
const ANNOTATIONS_SHOWN: usize = 10;

pub fn is_running() -> bool {
    std::env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true")
}

fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape(text).replace(':', "%3A").replace(',', "%2C")
}

/// A workflow command for each failure.
pub fn annotations(report: &Report) -> Vec<String> {
    let file = escape_property(report.file.as_deref().unwrap_or_default());
    let failures = report.failures().into_iter().take(ANNOTATIONS_SHOWN);
    let command = |failure: super::Failure| {
        let case = failure.first;
        format!(
            "::error file={file},line={},title={}::{}",
            case.line.unwrap_or(1),
            escape_property(&case.name),
            escape(&failure.message())
        )
    };
    failures.map(command).collect()
}

/// Runs `print` with workflow commands off, so that no name or message can pass for one.
pub fn without_commands<T>(print: impl FnOnce() -> T) -> T {
    let token = std::iter::repeat_with(fastrand::alphanumeric).take(24).collect::<String>();
    println!("::stop-commands::{token}");
    let printed = print();
    println!("::{token}::");
    printed
}

pub fn append_step_summary(report: &Report) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(markdown::render(report).as_bytes()))
        .context("cannot write GitHub's step summary")
}
