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

mod machine;
mod query;
pub(crate) mod summary;
mod types;

use std::fmt;
use std::path::Path;

use anyhow::{Context, ensure};

pub use query::Sum;
pub use types::*;

use crate::display;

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
            Ok(serde_json::from_slice(&json)?)
        };
        load().with_context(|| format!("cannot load {}", path.as_ref().display())).map_err(Error)
    }

    pub(crate) fn save(&self, folder: &Path) -> anyhow::Result<()> {
        crate::files::write_atomically(&folder.join(JSON_FILE), &serde_json::to_vec_pretty(self)?)
    }
}

/// `value` for people, given a case's unit.
pub(crate) fn figure(value: f64, unit: &str) -> String {
    match unit {
        "ns" => display::duration(value),
        "fraction" => display::percent(value),
        "bytes" => display::bytes(value),
        "items/s" => format!("{} items/s", display::count(value)),
        _ => display::count(value),
    }
}

impl Case {
    pub(crate) fn show(&self, value: Option<f64>) -> String {
        value.map(|value| figure(value, self.unit.as_deref().unwrap_or_default())).unwrap_or_default()
    }

    /// "3.3 to 3.55 ms".
    pub(crate) fn interval(&self) -> String {
        let (lower, upper) = (self.show(self.lower), self.show(self.upper));
        match (lower.split_once(' '), upper.split_once(' ')) {
            _ if lower.is_empty() && upper.is_empty() => "unbounded".to_owned(),
            _ if upper.is_empty() => format!("{lower} or more"),
            _ if lower.is_empty() => format!("{upper} or less"),
            (Some((number, unit)), Some((_, same))) if unit == same => format!("{number} to {upper}"),
            _ => format!("{lower} to {upper}"),
        }
    }

    /// The first line of its message.
    pub(crate) fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

/// Removes an earlier run's reports from `folder`, and checks that new ones can be written.
pub(crate) fn clear(folder: &Path) -> anyhow::Result<()> {
    let clear = || {
        std::fs::create_dir_all(folder)?;
        tempfile::tempfile_in(folder)?;
        let earlier = [JSON_FILE, HTML_FILE].map(|name| folder.join(name));
        earlier.iter().filter(|path| path.exists()).try_for_each(std::fs::remove_file)
    };
    clear().with_context(|| format!("cannot write reports to {}; choose another folder with --out", folder.display()))
}
