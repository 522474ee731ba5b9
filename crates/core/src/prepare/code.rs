//! Whether a change can have reached Rust code. Whatever is not known to be harmless counts.

use std::path::{Path, PathBuf};

use super::revision::Revision;
use crate::util::git::Change;

const PROSE: [&str; 3] = ["md", "rst", "adoc"];
const AT_ANY_DEPTH: [&str; 6] = ["README", "LICENSE", "CHANGELOG", "NOTICE", "CODEOWNERS", ".gitignore"];
const AT_THE_ROOT: [&str; 2] = ["docs", "doc"];
const OF_CI: [&str; 2] = [".github", ".gitlab-ci.yml"];

/// Whether a file is of a kind that is written for people, and so matters only if it is seen to be read.
pub fn is_prose(revision: &Revision, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    PROSE.iter().any(|kind| path.extension().is_some_and(|it| it == *kind))
        || AT_ANY_DEPTH.iter().any(|start| name.starts_with(start))
        || AT_THE_ROOT.iter().any(|top| path.starts_with(revision.root().join(top)))
}

/// The changed files, by what they may do to a worker.
#[derive(Default)]
pub struct Reach {
    /// The build read them.
    pub compiled: Vec<PathBuf>,
    /// They could be data that the code reads at any time.
    pub in_doubt: Vec<PathBuf>,
    /// They are harmless unless the code opens them.
    pub to_watch: Vec<PathBuf>,
}

pub fn reach(revision: &Revision, reads: &[PathBuf], profile_file: &Path) -> Reach {
    let mut reach = Reach::default();
    for (path, change) in &revision.changes {
        let is_known_kind = path == profile_file
            || is_prose(revision, path)
            || path.extension().is_some_and(|it| it == "rs")
            || OF_CI.iter().any(|top| path.starts_with(revision.root().join(top)));
        let was_read = reads.iter().any(|read| path.starts_with(read) || (read.starts_with(path) && read.exists()));
        let list = match change {
            _ if was_read => &mut reach.compiled,
            Change::Tracked if is_known_kind && path.is_file() => &mut reach.to_watch,
            // Such as a job's own caches and reports.
            Change::Untracked => &mut reach.to_watch,
            _ => &mut reach.in_doubt,
        };
        list.push(path.clone());
    }
    reach
}

/// Whether anything opens one of `paths`, or a file within one, during `work`. True where that cannot be seen.
#[cfg(target_os = "linux")]
pub fn may_open(paths: &[PathBuf], work: impl FnOnce() -> bool) -> bool {
    use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
    let Ok(watcher) = init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC) else { return true };
    // A hidden folder is a tool's, and may hold the libraries that every worker opens.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let with_subfolders = |path| {
        let below = walkdir::WalkDir::new(path)
            .min_depth(1)
            .into_iter()
            .filter_entry(|it| it.file_type().is_dir() && !is_hidden(it.path()));
        below.take_while(move |_| !is_hidden(path)).flatten().map(|entry| entry.into_path()).chain([path.to_owned()])
    };
    // Listing a folder opens it, so that is over before the first watch.
    let watched: Vec<PathBuf> = paths.iter().map(PathBuf::as_path).flat_map(with_subfolders).collect();
    let is_watching = watched.iter().all(|path| add_watch(&watcher, path, WatchFlags::OPEN).is_ok());
    !(is_watching && work()) || rustix::io::read(&watcher, &mut [0; 4096]) != Err(rustix::io::Errno::AGAIN)
}

#[cfg(not(target_os = "linux"))]
pub fn may_open(_: &[PathBuf], _: impl FnOnce() -> bool) -> bool {
    true
}
