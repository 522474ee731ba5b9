//! Reads and writes a report's files. A run first clears its output folder, so that a stale report is never taken for a
//! new one, and at its end saves `report.json`, `report.html` and any exports there. `Report::load` reads a
//! `report.json` back. A bisection has its own two files.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, ensure};

use super::bisection::Bisection;
use super::error::Error;
use super::export::Exports;
use super::html;
use super::types::{Report, VERSION};
use crate::util::files::write_atomically;

pub(crate) const JSON_FILE: &str = "report.json";

pub(crate) const HTML_FILE: &str = "report.html";

const BISECTION_FILE: &str = "bisect.json";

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
            // A report of the first release does not say which layer or operator each case is on, except in its name.
            report.restore_subjects();
            Ok(report)
        };
        load().with_context(|| format!("cannot load {}", path.as_ref().display())).map_err(Error)
    }

    /// Writes `report.json`, `report.html` and the `exports` into `folder`.
    pub(crate) fn save(&self, folder: &Path, exports: &Exports) -> anyhow::Result<()> {
        write_atomically(&folder.join(JSON_FILE), &serde_json::to_vec_pretty(self)?)?;
        write_atomically(&folder.join(HTML_FILE), html::render(self).as_bytes())?;
        exports.write(self, folder)
    }
}

impl Bisection {
    /// Writes `bisect.json` and `report.html` into `folder`.
    pub fn save(&self, folder: &Path) -> anyhow::Result<()> {
        write_atomically(&folder.join(BISECTION_FILE), &serde_json::to_vec_pretty(self)?)?;
        write_atomically(&folder.join(HTML_FILE), html::render_bisection(self).as_bytes())
    }

    /// Removes an earlier search's files, so that they are not taken for this one's, and checks that new ones can be
    /// written.
    pub fn clear(folder: &Path) -> anyhow::Result<()> {
        remove_reports(folder, [BISECTION_FILE, HTML_FILE])
    }
}

/// Removes an earlier run's reports from `folder`, and checks that new ones can be written.
pub(crate) fn clear(folder: &Path, exports: &Exports) -> anyhow::Result<()> {
    remove_reports(folder, [JSON_FILE, HTML_FILE].into_iter().chain(exports.files()))
}

fn remove_reports<'a>(folder: &Path, names: impl IntoIterator<Item = &'a str>) -> anyhow::Result<()> {
    let clear = || -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        tempfile::tempfile_in(folder)?;
        for name in names {
            // The file may never have existed, or another run may have just removed it.
            match std::fs::remove_file(folder.join(name)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    };
    clear().with_context(|| format!("cannot write reports to {}; choose another folder with --out", folder.display()))
}
