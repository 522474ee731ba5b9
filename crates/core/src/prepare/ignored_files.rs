//! Files that git ignores, such as downloaded weights.
//!
//! Git has no earlier version of one, so the base can only be given the work tree's. That is fair unless the change
//! may have chosen it, as a new version file or download script does.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use regex_lite::Regex;

use super::code::is_prose;
use super::revision::Revision;
use crate::python::declarations::Kind;
use crate::util::files;

const CODE: [&str; 4] = ["py", "pyi", "ipynb", "rs"];
const PICTURES: [&str; 5] = ["png", "jpg", "jpeg", "gif", "svg"];
const PROJECT_FILES: [&str; 11] = [
    "Cargo.toml",
    "Cargo.lock",
    ".gitlab-ci.yml",
    ".gitattributes",
    ".editorconfig",
    ".flake8",
    ".pre-commit-config.yaml",
    "mypy.ini",
    "pytest.ini",
    "ruff.toml",
    "rustfmt.toml",
];
/// The names of ignored files that hold a machine's settings or the project's own version, and are no download.
const NEVER_DOWNLOADED: [&str; 2] = [".env", "_version.py"];
const WORDS_OF_A_DOWNLOAD: &str = r"(?i)download|fetch|urlretrieve|requests\.get|\b(curl|wget|s3|gsutil|dvc)\b";

/// Whether a file is of a kind that can choose a download only by naming it or its script. Any other kind of file
/// could be a version number.
fn is_code(revision: &Revision, path: &Path) -> bool {
    path.extension().is_some_and(|extension| CODE.iter().chain(&PICTURES).any(|it| extension == *it))
        || PROJECT_FILES.iter().any(|name| path.ends_with(name))
        || Kind::of(path).is_some()
        || path.starts_with(revision.root().join(".github"))
}

fn has_text(file: &Path, pattern: &str) -> bool {
    let text = files::read_text(file).ok().flatten().unwrap_or_default();
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&text))
}

/// Whether the text of `file` has the name of `other`, with or without its extension.
fn names(file: &Path, other: &Path) -> bool {
    has_text(file, &format!(r"\b{}\b", regex_lite::escape(&other.file_stem().unwrap_or_default().to_string_lossy())))
}

/// The committed files that name an ignored file or folder.
fn files_that_name(revision: &Revision, ignored: &Path) -> Result<Rc<Vec<PathBuf>>> {
    revision.files_that_name.get(ignored.to_owned(), || {
        let name = ignored.file_name().unwrap_or_default().to_string_lossy();
        // In code, a folder's name such as `weights` is also an ordinary word.
        let as_a_path = format!(r#"{0}/|["'/]{0}["']"#, regex_lite::escape(&name));
        let is_meant = |file: &PathBuf| {
            !ignored.is_dir()
                || has_text(file, &as_a_path)
                || !file.extension().is_some_and(|it| CODE.iter().any(|code| it == *code))
        };
        Ok(Rc::new(revision.git.files_containing(&name)?.into_iter().filter(is_meant).collect()))
    })
}

/// The changed files that may have chosen the contents of `path`, which git ignores.
/// `is_exported_with` tells the files that the export itself reads, of which each side has its own.
pub fn changes_that_may_choose(
    revision: &Revision,
    path: &Path,
    is_exported_with: &dyn Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if NEVER_DOWNLOADED.iter().any(|start| name.starts_with(start)) {
        return Ok(Vec::new());
    }
    let can_choose = |file: &&PathBuf| {
        let is_a_profile_file = file.extension().is_some_and(|it| it == "toml") && revision.is_profile_file(file);
        !(is_prose(revision, file) || is_a_profile_file)
    };
    let tracked = revision.tracked_changes();
    let (code, data): (Vec<&PathBuf>, Vec<_>) = tracked.filter(can_choose).partition(|it| is_code(revision, it));
    if code.is_empty() {
        return Ok(data.into_iter().cloned().collect());
    }

    // A script that may fetch it names it, or downloads something and names a file of the export's that names it.
    let naming = files_that_name(revision, revision.ignored_root(path)?.as_deref().unwrap_or(path))?;
    let (of_the_export, mut fetchers): (Vec<_>, Vec<_>) =
        naming.iter().filter(can_choose).cloned().partition(|file| is_exported_with(file));
    let downloads = |file: &Path| has_text(file, WORDS_OF_A_DOWNLOAD);
    for shared in &of_the_export {
        let stem = shared.file_stem().unwrap_or_default().to_string_lossy();
        let users = revision.git.files_containing(&stem)?;
        let users = users.iter().filter(can_choose).filter(|it| it.extension() == shared.extension());
        fetchers.extend(users.filter(|it| !is_exported_with(it) && names(it, shared) && downloads(it)).cloned());
    }
    let is_linked = |changed: &&PathBuf| {
        fetchers.iter().any(|fetcher| match is_exported_with(changed) {
            true => names(fetcher, changed) && fetcher.extension() == changed.extension() && downloads(fetcher),
            false => fetcher == *changed || names(fetcher, changed) || names(changed, fetcher),
        })
    };
    Ok(data.into_iter().chain(code.into_iter().filter(is_linked)).cloned().collect())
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
