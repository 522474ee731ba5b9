//! The functions through which the subcommand `cargo latency` and the benchmarks reach the harness's private modules.
//! They are not a stable API.

use std::path::Path;

use anyhow::Result;

pub use crate::accept::accept;
pub use crate::report::export::Exports;

use crate::formats::files_of;
use crate::profile::{self, ParseOptions, Source};
use crate::report::Report;

/// Lets a later `build` replace a model that its command has just made.
pub fn mark_as_built(model: &Path) -> Result<()> {
    files_of(model).iter().try_for_each(|path| {
        crate::build::mark_as_built(path, &crate::util::files::digest(path)?.to_string());
        Ok(())
    })
}

/// Checks that the profile `name` is valid, as if `text` were in the file at `path`.
pub fn check_profile(path: &Path, text: &str, name: &str) -> Result<()> {
    profile::parse(
        &Source::decode(path, text.as_bytes())?,
        ParseOptions { only: Some(name), ..ParseOptions::default() },
    )
    .map(drop)
}

/// Reads one profile from `settings`, which are the lines of its table. Its paths are relative to `folder`.
pub fn only_profile(folder: &Path, settings: &str) -> Result<profile::ProfileSpec> {
    let source = Source::decode(&folder.join("profiles.toml"), format!("[profile.only]\n{settings}").as_bytes())?;
    let mut profile = anyhow::Context::context(profile::parse(&source, ParseOptions::default())?.pop(), "no profile")?;
    profile.settings.setup.find_files().map(|()| profile)
}

/// Writes the merged report, and returns it with its failures and a line that sums it up.
pub fn merge(shards: Vec<Report>, out: &Path, exports: &Exports) -> Result<(Report, String)> {
    let report = Report::merge(shards);
    report.save(out, exports)?;
    if crate::report::github::is_running() {
        crate::report::github::append_step_summary(&report)?;
    }
    let failures = report.failures().into_iter().map(|it| format!("---- {} ----\n{}\n\n", it.first.name, it.message()));
    let gate_changes = report.gate_changes.iter().map(|changes| changes.text() + "\n");
    let summary = failures.chain(gate_changes).chain([report.tally()]).collect();
    Ok((report, summary))
}

/// Writes every file of a report.
pub fn save(report: &Report, out: &Path, exports: &Exports) -> Result<()> {
    report.save(out, exports)
}
