//! Pins such as `pip install torch==2.15.0` in a `Dockerfile`, a workflow or a script, which no tool reads as a list.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex_lite::Regex;

use super::code::is_prose;
use super::revision::Revision;
use crate::python::canonical_name;
use crate::util::files;

const EXTENSIONS: [&str; 5] = ["yml", "yaml", "sh", "txt", "in"];
const IN_NAMES: [&str; 4] = ["Dockerfile", "Containerfile", "Makefile", "justfile"];
/// A larger file is data.
const MOST_BYTES: u64 = 1 << 20;

pub struct ChangedPin {
    pub file: PathBuf,
    pub package: String,
    pub then: String,
    pub now: String,
}

fn may_install_packages(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_script = path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|it| extension == *it))
        || IN_NAMES.iter().any(|part| name.contains(part));
    is_script && path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= MOST_BYTES)
}

pub fn changed_pins(revision: &Revision) -> Result<Vec<ChangedPin>> {
    let pin = Regex::new(r"([A-Za-z][\w.-]*)(?:\[[\w,-]*\])?==(\d[\w.+]*)")?;
    let pins = |text: Option<String>| -> BTreeMap<String, String> {
        let lines = text.iter().flat_map(|text| text.lines()).filter(|line| line.contains("=="));
        lines.flat_map(|line| pin.captures_iter(line)).map(|it| (canonical_name(&it[1]), it[2].to_owned())).collect()
    };
    let tracked = revision.tracked_changes();
    let mut changed = Vec::new();
    for file in tracked.filter(|path| may_install_packages(path) && !is_prose(revision, path)) {
        let mut earlier = pins(revision.text(file)?);
        for (package, now) in pins(files::read_text(file)?) {
            let then = earlier.remove(&package).filter(|then| *then != now);
            changed.extend(then.map(|then| ChangedPin { file: file.clone(), package, then, now }));
        }
    }
    Ok(changed)
}
