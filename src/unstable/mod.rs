//! For `cargo-latency` and this project's own tests. Not public API: it changes without notice.

#[cfg(feature = "libtorch")]
mod in_process;

use std::path::Path;

use anyhow::Result;

#[cfg(feature = "libtorch")]
pub use in_process::InProcess;

pub use crate::backend::Probe;
pub use crate::files::write_atomically;
pub use crate::profile::Source;
use crate::report::Report;
pub use crate::report::export::Exports;

/// The files that make libtorch appear, each with its path from the root of a workspace.
pub const LIBTORCH_SCRIPTS: [(&str, &str); 2] = [
    (".cargo/cxx-with-libtorch", include_str!("../../.cargo/cxx-with-libtorch")),
    (".cargo/fetch_libtorch.py", include_str!("../../.cargo/fetch_libtorch.py")),
];
pub const CARGO_CONFIG: &str = include_str!("../../.cargo/config.toml");
pub const NEXTEST_CONFIG: &str = include_str!("../../.config/nextest.toml");

/// Writes the merged report, and returns it with a line that sums it up.
pub fn merge(shards: Vec<Report>, out: &Path, exports: &Exports) -> Result<(Report, String)> {
    let report = Report::merge(shards);
    report.save(out, exports)?;
    if crate::report::github::is_running() {
        crate::report::github::append_step_summary(&report)?;
    }
    let tally = report.tally();
    Ok((report, tally))
}

/// Writes every file of a report.
pub fn save(report: &Report, out: &Path, exports: &Exports) -> Result<()> {
    report.save(out, exports)
}
