//! Finds changed pins such as `pip install torch==2.15.0` in a `Dockerfile`, a CI workflow or a shell script.
//!
//! Some projects choose their Python packages only there, where no tool reads them as requirements. A change to such a
//! pin still replaces a package, so the baseline must get the earlier release, or the comparison must be refused.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex_lite::Regex;

use super::changed_files::is_prose;
use super::revision::Revision;
use crate::python::canonical_name;
use crate::util::files;

/// A file may install packages if it has one of these extensions, or one of `NAME_PARTS` in its name.
const EXTENSIONS: [&str; 5] = ["yml", "yaml", "sh", "txt", "in"];
const NAME_PARTS: [&str; 4] = ["Dockerfile", "Containerfile", "Makefile", "justfile"];
/// A larger file than this is data, and is not searched.
const MOST_BYTES: u64 = 1 << 20;

/// A package that one file pins to another version than it did at the base.
pub struct ChangedPin {
    pub file: PathBuf,
    /// The package's canonical name.
    pub package: String,
    pub old_version: String,
    pub new_version: String,
}

fn may_install_packages(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_script = path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
        || NAME_PARTS.iter().any(|part| name.contains(part));
    is_script && path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= MOST_BYTES)
}

/// Returns the version of each package that `text` pins with `==`, by canonical name.
fn pins_in(text: Option<String>) -> BTreeMap<String, String> {
    let pin = Regex::new(r"(?<name>[A-Za-z][\w.-]*)(?:\[[\w,-]*\])?==(?<version>\d[\w.+]*)").expect("it is valid");
    let lines = text.iter().flat_map(|text| text.lines()).filter(|line| line.contains("=="));
    let pins = lines.flat_map(|line| pin.captures_iter(line));
    pins.map(|found| (canonical_name(&found["name"]), found["version"].to_owned())).collect()
}

/// Returns the pins that have changed since `revision`. A pin that was only added or removed does not count.
pub fn changed_pins(revision: &Revision) -> Result<Vec<ChangedPin>> {
    let mut changed = Vec::new();
    for file in revision.tracked_changes().filter(|path| may_install_packages(path) && !is_prose(revision.root(), path))
    {
        let mut old_pins = pins_in(revision.text(file)?);
        for (package, new_version) in pins_in(files::read_text(file)?) {
            if let Some(old_version) = old_pins.remove(&package).filter(|old| *old != new_version) {
                changed.push(ChangedPin { file: file.clone(), package, old_version, new_version });
            }
        }
    }
    Ok(changed)
}
