//! Shows a report in GitHub Actions. It appends the Markdown export to the step summary, and makes annotations on the
//! line of each broken budget and on the line of code that broke it. An annotation is a workflow command that is
//! printed to standard output.

use std::collections::HashSet;
use std::fs::OpenOptions;
use std::io::Write;

use anyhow::{Context, Result};

use super::export::markdown;
use super::types::{GateChanges, Report};

/// GitHub shows no more than this many errors for one step.
const ANNOTATIONS_SHOWN: usize = 10;

/// Returns whether this process is part of a GitHub Actions job.
pub fn is_running() -> bool {
    std::env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true")
}

/// Escapes the message of a workflow command.
fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

/// Escapes the value of a property of a workflow command, such as its `file`.
fn escape_property(text: &str) -> String {
    escape(text).replace(':', "%3A").replace(',', "%2C")
}

fn annotation(file: &str, line: &str, title: &str, message: &str) -> String {
    let [file, line, title] = [file, line, title].map(escape_property);
    format!("::error file={file},line={line},title={title}::{}", escape(message))
}

/// Returns a workflow command for each cause of failure, and one for each line of code that is to blame.
pub fn annotations(report: &Report) -> Vec<String> {
    let profile_file = report.file.as_deref().unwrap_or_default();
    let mut commands = Vec::new();
    let mut blamed = HashSet::new();
    for failure in report.failures() {
        let case = failure.first;
        commands.push(annotation(profile_file, &case.line.unwrap_or(1).to_string(), &case.name, &failure.message()));
        if let Some(source) = &case.source
            && blamed.insert(source)
            && let Some((file, line)) = source.rsplit_once(':')
        {
            commands.push(annotation(file, line, &case.name, &case.message));
        }
    }
    commands.truncate(ANNOTATIONS_SHOWN);
    commands
}

/// Runs `print` with workflow commands off, so that GitHub cannot mistake printed text for a command.
pub fn without_commands<T>(print: impl FnOnce() -> T) -> T {
    let token = std::iter::repeat_with(fastrand::alphanumeric).take(24).collect::<String>();
    println!("::stop-commands::{token}");
    let printed = print();
    println!("::{token}::");
    printed
}

pub fn append_step_summary(report: &Report) -> Result<()> {
    append_to_step_summary(&markdown::render(report))
}

/// Adds only the changes to the gate, for a run that has no one report at its end.
pub fn append_gate_changes(changes: &GateChanges) -> Result<()> {
    append_to_step_summary(&markdown::gate_changes(changes))
}

/// Appends Markdown to the file that `GITHUB_STEP_SUMMARY` names, if it is set.
fn append_to_step_summary(text: &str) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes())).context("cannot write GitHub's step summary")
}
