//! Checks whether the scripts in a project's `.cargo/`, which fetch libtorch, are those of this release, and replaces
//! them for `cargo latency doctor --update-scripts`.
//!
//! A project commits its copies, so upgrading the library does not change them. The user may also have edited them, and
//! for that reason each old one is kept.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::finding::{Finding, Status};
use crate::edits::{Edits, read};
use crate::templates::LIBTORCH_SCRIPTS;

/// Returns the path and this release's text of each script under `root` that is missing or different.
fn differing(root: &Path) -> Vec<(PathBuf, &'static str)> {
    let scripts = LIBTORCH_SCRIPTS.into_iter().map(|(name, text)| (root.join(name), text));
    scripts.filter(|(path, text)| !read(path).is_ok_and(|present| present.replace("\r\n", "\n") == *text)).collect()
}

/// Returns a note if any script under `root` is not this release's.
pub fn examine(root: &Path) -> Option<Finding> {
    let advice = "run `cargo latency doctor --update-scripts`, and commit .cargo/";
    (!differing(root).is_empty())
        .then(|| Status::note("those in .cargo/ are not this version's", advice).about("scripts"))
}

/// Writes this release's scripts under `root`, and keeps each that it replaces as `NAME.old`.
pub fn update(root: &Path) -> Result<()> {
    let mut edits = Edits::default();
    let mut kept = Vec::new();
    for (path, text) in differing(root) {
        if path.exists() {
            let old = PathBuf::from(format!("{}.old", path.display()));
            ensure!(!old.exists(), "{} is in the way; move it first", old.display());
            kept.push((path.clone(), old));
        }
        edits.update(path, text)?;
    }
    for (path, old) in kept {
        fs::copy(path, &old).with_context(|| format!("cannot write {}", old.display()))?;
        println!("kept {}", old.display());
    }
    edits.apply()?.iter().for_each(|path| println!("wrote {}", path.display()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_keeps_what_it_replaces() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let script = root.join(".cargo/fetch_libtorch.py");
        latency_budget_core::util::files::write_atomically(&script, b"mine").unwrap();
        assert!(examine(root).is_some_and(|finding| finding.to_string().contains("--update-scripts")));
        update(root).unwrap();
        assert!(examine(root).is_none());

        fs::write(&script, "mine again").unwrap();
        assert!(update(root).unwrap_err().to_string().contains("in the way"));
        assert_eq!([read(&script).unwrap(), read(&script.with_extension("py.old")).unwrap()], ["mine again", "mine"]);
    }
}
