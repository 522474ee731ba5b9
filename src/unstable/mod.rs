//! For `cargo-latency` and this project's own tests. Not public API: it changes without notice.

#[cfg(feature = "libtorch")]
mod in_process;
#[cfg(feature = "onnx")]
pub mod onnx;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod scenario;

use std::path::Path;

use anyhow::Result;

#[cfg(feature = "libtorch")]
pub use in_process::InProcess;

#[cfg(any(feature = "libtorch", feature = "onnx"))]
pub use scenario::Driven;

pub use crate::backend::process::trim_heap;
pub use crate::backend::{Probe, files_of};
pub use crate::files::write_atomically;
pub use crate::git::Git;
pub use crate::model::onnx_file::is_onnx;
pub use crate::profile::Source;
use crate::profile::{self, ParseOptions};
use crate::report::Report;
pub use crate::report::export::Exports;
pub use crate::wheels::INSTALL_WHEELS;

/// The files that make libtorch appear, each with its path from the root of a workspace.
pub const LIBTORCH_SCRIPTS: [(&str, &str); 3] = [
    (".cargo/cxx-with-libtorch", include_str!("../../.cargo/cxx-with-libtorch")),
    (".cargo/fetch_libtorch.py", include_str!("../../.cargo/fetch_libtorch.py")),
    (".cargo/install_wheels.py", INSTALL_WHEELS),
];
pub const CARGO_CONFIG: &str = include_str!("../../.cargo/config.toml");
pub const NEXTEST_CONFIG: &str = include_str!("../../.config/nextest.toml");

/// Lets a later `build` replace a model that its command has just made.
pub fn mark_as_built(model: &Path) -> Result<()> {
    files_of(model).iter().try_for_each(|path| {
        crate::build::mark_as_built(path, &crate::files::digest(path)?.to_string());
        Ok(())
    })
}

/// Reads the profile `name`, as if `text` were in the file at `path`.
pub fn check_profile(path: &Path, text: &str, name: &str) -> Result<()> {
    profile::parse(
        &Source::decode(path, text.as_bytes())?,
        ParseOptions { only: Some(name), ..ParseOptions::default() },
    )
    .map(drop)
}

/// `settings` are the lines of one profile's table, with paths relative to `folder`.
#[cfg(any(feature = "libtorch", feature = "onnx"))]
fn only_profile(folder: &Path, settings: &str) -> Result<profile::ProfileSpec> {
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
    let summary = failures.chain([report.tally()]).collect();
    Ok((report, summary))
}

/// Writes every file of a report.
pub fn save(report: &Report, out: &Path, exports: &Exports) -> Result<()> {
    report.save(out, exports)
}
