//! What a run found. Every output of the harness is a view of one [`Report`].
//!
//! ```no_run
//! # fn main() -> Result<(), latency_budget::report::Error> {
//! let report = latency_budget::Report::load("target/latency/report.json")?;
//! let resnet = report.profile("resnet18").expect("a profile of that name");
//! for (class, sum) in resnet.sum_layers_by(|layer| layer.r#type.clone()) {
//!     println!("{class}: {} calls, {:?} ns", sum.calls, sum.time_ns);
//! }
//! # Ok(())
//! # }
//! ```

pub(crate) mod export;
mod failures;
pub(crate) mod github;
mod histogram;
mod html;
mod machine;
mod merge;
mod provenance;
mod query;
mod record;
#[cfg(test)]
mod samples;
mod scenarios;
pub(crate) mod summary;
pub(crate) mod table;
#[cfg(test)]
mod tests;
mod types;
mod undecided;
mod upgrade;
mod views;

use std::fmt;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, ensure};

pub use query::Sum;
pub use scenarios::*;
pub use types::*;

use crate::util::files::write_atomically;
use export::Exports;

pub(crate) const VERSION: u32 = 1;
pub(crate) const JSON_FILE: &str = "report.json";
pub(crate) const HTML_FILE: &str = "report.html";

/// Why a report could not be measured or loaded.
#[derive(Debug)]
pub struct Error(pub(crate) anyhow::Error);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}

impl std::error::Error for Error {}

impl Report {
    /// Reads a `report.json` of this version or any earlier one.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        #[derive(serde::Deserialize)]
        struct Header {
            version: u32,
        }
        let load = || {
            let json = std::fs::read(&path)?;
            let Header { version } = serde_json::from_slice(&json)?;
            ensure!(version <= VERSION, "it has format version {version}; update latency-budget to read it");
            let mut report: Self = serde_json::from_slice(&json)?;
            report.restore_subjects();
            Ok(report)
        };
        load().with_context(|| format!("cannot load {}", path.as_ref().display())).map_err(Error)
    }

    pub(crate) fn save(&self, folder: &Path, exports: &Exports) -> anyhow::Result<()> {
        write_atomically(&folder.join(JSON_FILE), &serde_json::to_vec_pretty(self)?)?;
        write_atomically(&folder.join(HTML_FILE), html::render(self).as_bytes())?;
        exports.write(self, folder)
    }
}

/// Removes an earlier run's reports from `folder`, and checks that new ones can be written.
pub(crate) fn clear(folder: &Path, exports: &Exports) -> anyhow::Result<()> {
    let clear = || {
        std::fs::create_dir_all(folder)?;
        tempfile::tempfile_in(folder)?;
        let earlier = [JSON_FILE, HTML_FILE].into_iter().chain(exports.files()).map(|name| folder.join(name));
        // Another run may be removing them too.
        earlier
            .map(std::fs::remove_file)
            .filter(|it| !it.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound))
            .collect::<std::io::Result<()>>()
    };
    clear().with_context(|| format!("cannot write reports to {}; choose another folder with --out", folder.display()))
}
