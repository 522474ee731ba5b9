//! Decides whether the base may be given the work tree's copy of a file that git ignores, such as downloaded weights.
//!
//! Git has no earlier version of such a file, so the work tree's is the only one. Using it for both sides is fair
//! unless the change may have chosen it, as a new version file or download script does. The comparison would then hide
//! the change, so it is refused. The rules here guess which changed files could do that, from their kinds and the names
//! that they mention.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use regex_lite::Regex;

use super::changed_files::is_prose;
use super::revision::Revision;
use crate::python::declarations::DeclarationKind;
use crate::util::files;

const CODE_EXTENSIONS: [&str; 4] = ["py", "pyi", "ipynb", "rs"];
const PICTURE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "svg"];
/// The settings of development tools, which do not choose a download.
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
/// A script that matches this pattern may download something.
const WORDS_OF_A_DOWNLOAD: &str = r"(?i)download|fetch|urlretrieve|requests\.get|\b(curl|wget|s3|gsutil|dvc)\b";

/// Whether a file is of a kind that can choose a download only by naming it or its script. Any other kind of file
/// could be a version number.
fn is_code(revision: &Revision, path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| CODE_EXTENSIONS.iter().chain(&PICTURE_EXTENSIONS).any(|known| extension == *known))
        || PROJECT_FILES.iter().any(|name| path.ends_with(name))
        || DeclarationKind::of(path).is_some()
        || path.starts_with(revision.root().join(".github"))
}

/// Whether a file of code can go into a shared library. Those in C and the like are suspects of anything already.
fn builds_libraries(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
        || ["Cargo.toml", "Cargo.lock", "setup.py"].iter().any(|name| path.ends_with(name))
}

/// Whether the text of `file` matches a regular expression.
fn has_text(file: &Path, pattern: &str) -> bool {
    let text = files::read_text(file).ok().flatten().unwrap_or_default();
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&text))
}

/// Whether the text of `file` mentions the name of `other`, with or without its extension.
fn mentions(file: &Path, other: &Path) -> bool {
    has_text(file, &format!(r"\b{}\b", regex_lite::escape(&other.file_stem().unwrap_or_default().to_string_lossy())))
}

/// Returns the tracked files that mention an ignored file or folder.
fn files_that_mention(revision: &Revision, ignored: &Path) -> Result<Rc<Vec<PathBuf>>> {
    revision.files_that_mention.get(ignored.to_owned(), || {
        let name = ignored.file_name().unwrap_or_default().to_string_lossy();
        // In code, a folder's name such as `weights` is also an ordinary word, so it counts only where it looks like a
        // path.
        let as_a_path = format!(r#"{0}/|["'/]{0}["']"#, regex_lite::escape(&name));
        let is_meant = |file: &PathBuf| {
            !ignored.is_dir()
                || has_text(file, &as_a_path)
                || !file.extension().is_some_and(|extension| CODE_EXTENSIONS.iter().any(|code| extension == *code))
        };
        Ok(Rc::new(revision.git.files_containing(&name)?.into_iter().filter(is_meant).collect()))
    })
}

/// Whether a file could have any part in choosing a download. Documents and profile files cannot.
fn can_choose(revision: &Revision, file: &Path) -> bool {
    let is_a_profile_file =
        file.extension().is_some_and(|extension| extension == "toml") && revision.is_profile_file(file);
    !(is_prose(revision.root(), file) || is_a_profile_file)
}

fn downloads(file: &Path) -> bool {
    has_text(file, WORDS_OF_A_DOWNLOAD)
}

/// Returns the scripts, outside the export, that may be what fetches the ignored file `path`.
///
/// Such a script mentions the file. Or it downloads something, and mentions a source of the export that mentions the
/// file, as when both take the file's name from one module of constants.
fn possible_fetchers(
    revision: &Revision,
    path: &Path,
    is_read_by_export: &dyn Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let mentioning = files_that_mention(revision, revision.ignored_root(path)?.as_deref().unwrap_or(path))?;
    let mentioning = mentioning.iter().filter(|file| can_choose(revision, file)).cloned();
    let (export_sources, mut fetchers): (Vec<_>, Vec<_>) = mentioning.partition(|file| is_read_by_export(file));
    for source in &export_sources {
        let is_fetcher = |script: &PathBuf| {
            can_choose(revision, script)
                && script.extension() == source.extension()
                && !is_read_by_export(script)
                && mentions(script, source)
                && downloads(script)
        };
        let stem = source.file_stem().unwrap_or_default().to_string_lossy();
        fetchers.extend(revision.git.files_containing(&stem)?.into_iter().filter(is_fetcher));
    }
    Ok(fetchers)
}

/// Returns the changed files that may have chosen the contents of `path`, which git ignores.
///
/// `is_read_by_export` tells the files that the export itself reads, of which each side has its own.
pub fn changes_that_may_choose(
    revision: &Revision,
    path: &Path,
    is_read_by_export: &dyn Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if NEVER_DOWNLOADED.iter().any(|start| name.starts_with(start)) {
        return Ok(Vec::new());
    }
    let changed = revision.tracked_changes().filter(|file| can_choose(revision, file)).cloned();
    let (code, mut suspects): (Vec<_>, Vec<_>) = changed.partition(|file| is_code(revision, file));
    if code.is_empty() {
        return Ok(suspects);
    }
    // A shared library, such as the one that `maturin develop` leaves, was probably built from the repository's code.
    let is_a_library = path.extension().is_some_and(|extension| extension == "so" || extension == "dylib");
    let (builds_it, code): (Vec<_>, Vec<_>) = code.into_iter().partition(|file| is_a_library && builds_libraries(file));
    suspects.extend(builds_it);
    // Changed code is a suspect only if it is a fetcher, or if one of the two mentions the other.
    let fetchers = possible_fetchers(revision, path, is_read_by_export)?;
    let is_linked = |changed: &Path, fetcher: &Path| match is_read_by_export(changed) {
        true => mentions(fetcher, changed) && fetcher.extension() == changed.extension() && downloads(fetcher),
        false => fetcher == changed || mentions(fetcher, changed) || mentions(changed, fetcher),
    };
    suspects.extend(code.into_iter().filter(|changed| fetchers.iter().any(|fetcher| is_linked(changed, fetcher))));
    Ok(suspects)
}

/// Returns the error message for an ignored file that the base cannot be given, because of the changed `suspects`.
pub fn cannot_reproduce(revision: &Revision, path: &Path, suspects: &[PathBuf]) -> String {
    format!(
        "git ignores {}, so the base's own is not known, and the change to {} may have chosen another. \
         Move what makes or downloads it into the `command` of a `build`, so that each side gets its own, or commit it",
        revision.name_of(path),
        revision.names_of(suspects)
    )
}
