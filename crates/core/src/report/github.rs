//! GitHub Actions: the step summary, and annotations on the lines of budgets and of their culprits.

use std::collections::HashSet;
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

/// A workflow command for each failure, and one for each line of code that is to blame.
pub fn annotations(report: &Report) -> Vec<String> {
    let (mut commands, mut blamed) = (Vec::new(), HashSet::new());
    for failure in report.failures() {
        let case = failure.first;
        let mut annotate = |file: &str, line: &str, text: &str| {
            let (file, title) = (escape_property(file), escape_property(&case.name));
            commands.push(format!(
                "::error file={file},line={},title={title}::{}",
                escape_property(line),
                escape(text)
            ));
        };
        annotate(report.file.as_deref().unwrap_or_default(), &case.line.unwrap_or(1).to_string(), &failure.message());
        let source = case.source.as_deref().filter(|source| blamed.insert(*source));
        source
            .and_then(|it| it.rsplit_once(':'))
            .into_iter()
            .for_each(|(file, line)| annotate(file, line, &case.message));
    }
    commands.truncate(ANNOTATIONS_SHOWN);
    commands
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
