//! Sorts the files that a change touches by whether they can affect the test's Rust code.
//!
//! If none can, the base's code is the same as the work tree's, and the comparison passes without a build or a
//! measurement. The rules err on the safe side: a file that is not known to be harmless counts as a change.

use std::path::{Path, PathBuf};

use crate::util::git::Change;

/// The extensions of documents.
const PROSE_EXTENSIONS: [&str; 3] = ["md", "rst", "adoc"];
/// A file whose name starts with one of these is a document, in any folder.
const PROSE_NAMES: [&str; 6] = ["README", "LICENSE", "CHANGELOG", "NOTICE", "CODEOWNERS", ".gitignore"];
/// The folders at the root of the repository that hold documents.
const PROSE_FOLDERS: [&str; 2] = ["docs", "doc"];
/// The paths at the root of the repository that configure CI.
const CI_PATHS: [&str; 2] = [".github", ".gitlab-ci.yml"];

/// Whether a file is of a kind that is written for people, and so matters only if it is seen to be read.
pub fn is_prose(root: &Path, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    PROSE_EXTENSIONS.iter().any(|extension| path.extension() == Some(extension.as_ref()))
        || PROSE_NAMES.iter().any(|start| name.starts_with(start))
        || PROSE_FOLDERS.iter().any(|top| path.starts_with(root.join(top)))
}

/// The changed files, grouped by what they may do to a worker.
#[derive(Default)]
pub struct ChangedFiles {
    /// The build of the test read these, so its program may differ.
    pub compiled: Vec<PathBuf>,
    /// These could be data that the code reads at any time, so they count as a change.
    pub in_doubt: Vec<PathBuf>,
    /// These are harmless unless the code is seen to open them.
    pub to_watch: Vec<PathBuf>,
}

impl ChangedFiles {
    /// Sorts the `changes` of the repository at `root`. `reads` are the files and folders that the build of the test read.
    pub fn among(changes: &[(PathBuf, Change)], root: &Path, reads: &[PathBuf], profile_file: &Path) -> Self {
        let mut changed = Self::default();
        for (path, change) in changes {
            let is_known_kind = path == profile_file
                || is_prose(root, path)
                || path.extension().is_some_and(|extension| extension == "rs")
                || CI_PATHS.iter().any(|top| path.starts_with(root.join(top)));
            let was_read = reads.iter().any(|read| path.starts_with(read) || (read.starts_with(path) && read.exists()));
            let group = match change {
                _ if was_read => &mut changed.compiled,
                Change::Tracked if is_known_kind && path.is_file() => &mut changed.to_watch,
                // Untracked files are mostly a CI job's own caches and reports.
                Change::Untracked => &mut changed.to_watch,
                Change::Tracked => &mut changed.in_doubt,
            };
            group.push(path.clone());
        }
        changed
    }
}
