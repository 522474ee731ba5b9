//! Watches whether any process opens certain files while the candidate runs once.
//!
//! A change to a README or a data file matters to Rust code only if the code reads it. If the files stay unopened, the
//! base need not be built and nothing need be timed. Only Linux can tell, through inotify.

use std::path::PathBuf;

/// Whether anything may have opened one of `paths`, or a file within one, during `work`.
///
/// The answer is `true` if that cannot be seen, or if `work` returns `false` to say that it failed.
#[cfg(target_os = "linux")]
pub fn may_open(paths: &[PathBuf], work: impl FnOnce() -> bool) -> bool {
    use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};

    let Ok(watcher) = init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC) else { return true };
    // Listing a folder opens it, so all the folders are listed before the first is watched.
    let watched: Vec<PathBuf> = paths.iter().flat_map(|path| with_subfolders(path)).collect();
    let is_watching = watched.iter().all(|path| add_watch(&watcher, path, WatchFlags::OPEN).is_ok());
    let has_no_events = || rustix::io::read(&watcher, &mut [0; 4096]) == Err(rustix::io::Errno::AGAIN);
    !(is_watching && work() && has_no_events())
}

#[cfg(not(target_os = "linux"))]
pub fn may_open(_: &[PathBuf], _: impl FnOnce() -> bool) -> bool {
    true
}

/// Returns `path` and the folders below it, since a watch covers only one level.
///
/// Hidden folders are not entered. They belong to tools, and may hold the libraries that every worker opens.
#[cfg(target_os = "linux")]
fn with_subfolders(path: &std::path::Path) -> Vec<PathBuf> {
    let is_hidden =
        |path: &std::path::Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    if is_hidden(path) {
        return vec![path.to_owned()];
    }
    let below = walkdir::WalkDir::new(path).min_depth(1).into_iter();
    let folders = below.filter_entry(|entry| entry.file_type().is_dir() && !is_hidden(entry.path()));
    folders.flatten().map(|entry| entry.into_path()).chain([path.to_owned()]).collect()
}
