//! Files that git ignores, such as downloaded weights.
//!
//! Git has no earlier version of one, so the base can only be given the work tree's. That is fair unless the change
//! may have chosen it, as a new version file or download script does.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;
use regex_lite::Regex;

use super::code::is_prose;
use super::revision::Revision;
use crate::files;
use crate::git::Change;
use crate::python::declarations::Kind;

const CODE: [&str; 4] = ["py", "pyi", "ipynb", "rs"];
const PROJECT_FILES: [&str; 4] = ["Cargo.toml", "Cargo.lock", ".gitlab-ci.yml", ".gitattributes"];

/// Whether a file is of a kind that can choose a download only by naming it or its script. Any other kind of file
/// could be a version number.
fn is_code(revision: &Revision, path: &Path) -> bool {
    path.extension().is_some_and(|extension| CODE.iter().any(|it| extension == *it))
        || PROJECT_FILES.iter().any(|name| path.ends_with(name))
        || Kind::of(path).is_some()
        || path.starts_with(revision.root().join(".github"))
}

/// Whether the text of `file` has the name of `other`, with or without its extension.
fn names(file: &Path, other: &Path) -> bool {
    let stem = regex_lite::escape(&other.file_stem().unwrap_or_default().to_string_lossy());
    let text = files::read_text(file).ok().flatten().unwrap_or_default();
    Regex::new(&format!(r"\b{stem}\b")).is_ok_and(|word| word.is_match(&text))
}

/// The committed files that name an ignored file or folder, and so may be what fetches it.
fn files_that_name(revision: &Revision, ignored: &Path) -> Result<Rc<Vec<PathBuf>>> {
    revision.files_that_name.get(ignored.to_owned(), || {
        let name = ignored.file_name().unwrap_or_default().to_string_lossy();
        let as_a_folder = [format!("{name}/"), format!("\"{name}\""), format!("'{name}'")];
        let spellings = if ignored.is_dir() { as_a_folder.to_vec() } else { vec![name.into_owned()] };
        Ok(Rc::new(revision.git.files_containing(&spellings)?))
    })
}

/// The changed files that may have chosen the contents of `path`, which git ignores.
/// `runs_on_each_side` tells the files that each side has its own of, such as the profile file and an export script.
pub fn changes_that_may_choose(
    revision: &Revision,
    path: &Path,
    runs_on_each_side: &dyn Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let tracked = revision.changes.iter().filter(|(_, change)| *change == Change::Tracked).map(|(path, _)| path);
    let could_fetch = |file: &&PathBuf| {
        let is_a_profile_file = file.extension().is_some_and(|it| it == "toml") && revision.is_profile_file(file);
        !(is_prose(revision, file) || is_a_profile_file || is_code(revision, file) && runs_on_each_side(file))
    };
    let (code, data): (Vec<&PathBuf>, Vec<_>) = tracked.filter(could_fetch).partition(|it| is_code(revision, it));
    let mut suspects = data.into_iter().cloned().collect_vec();
    if !code.is_empty() {
        let fetchers = files_that_name(revision, revision.ignored_root(path)?.as_deref().unwrap_or(path))?;
        let is_linked = |changed: &&PathBuf| {
            let mut fetchers = fetchers.iter().filter(could_fetch);
            fetchers.any(|fetcher| fetcher == *changed || names(fetcher, changed) || names(changed, fetcher))
        };
        suspects.extend(code.into_iter().filter(is_linked).cloned());
    }
    Ok(suspects)
}

/// The message for an ignored file that the base cannot be given.
pub fn cannot_reproduce(revision: &Revision, path: &Path, suspects: &[PathBuf]) -> String {
    format!(
        "git ignores {}, so the base's own is not known, and the change to {} may have chosen another. \
         Move its download into the `command` of a `build`, so that each side gets its own, or commit it",
        revision.name_of(path),
        revision.names_of(suspects)
    )
}
