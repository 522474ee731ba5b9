//! Whether a project's scripts that fetch libtorch are this version's, and their replacement.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Diagnosis, output};
use crate::project::{Edits, read};
use crate::templates::LIBTORCH_SCRIPTS;

/// The scripts of the first release had the running Python's own pip fetch its own wheel.
const SUITS_FIRST_SCRIPTS: &str = "import pip, sys; sys.exit(sys.version_info < (3, 11))";

fn differing(root: &Path) -> Vec<(PathBuf, &'static str)> {
    let scripts = LIBTORCH_SCRIPTS.into_iter().map(|(name, text)| (root.join(name), text));
    scripts.filter(|(path, text)| !read(path).is_ok_and(|it| it.replace("\r\n", "\n") == *text)).collect()
}

pub fn diagnose(root: &Path, has_libtorch: bool) -> Option<(&'static str, Diagnosis)> {
    let differing = differing(root);
    let fix = "run `cargo latency doctor --update-scripts`, and commit .cargo/".to_owned();
    let diagnosis = match differing.iter().any(|(path, _)| !path.exists()) {
        _ if differing.is_empty() => return None,
        false => Diagnosis::Note("those in .cargo/ are not this version's".to_owned(), fix),
        true => {
            let fact = "those in .cargo/ are old, and fetch libtorch only with pip on Python 3.11 or later".to_owned();
            let can_fetch = || output(Command::new("python3").args(["-c", SUITS_FIRST_SCRIPTS])).is_some();
            if has_libtorch || can_fetch() { Diagnosis::Note(fact, fix) } else { Diagnosis::Bad(fact, fix) }
        }
    };
    Some(("scripts", diagnosis))
}

pub fn update(root: &Path) -> Result<()> {
    let (mut edits, mut kept) = (Edits::default(), Vec::new());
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

#[test]
fn an_update_keeps_what_it_replaces() {
    let root = tempfile::tempdir().unwrap();
    let (root, script) = (root.path(), root.path().join(".cargo/fetch_libtorch.py"));
    latency_budget_core::util::files::write_atomically(&script, b"mine").unwrap();
    assert!(matches!(diagnose(root, true), Some((_, Diagnosis::Note(fact, _))) if fact.contains("Python 3.11")));
    update(root).unwrap();
    assert!(diagnose(root, true).is_none());

    fs::write(&script, "mine again").unwrap();
    assert!(update(root).unwrap_err().to_string().contains("in the way"));
    assert_eq!([read(&script).unwrap(), read(&script.with_extension("py.old")).unwrap()], ["mine again", "mine"]);
}
