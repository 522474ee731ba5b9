//! Tells the files that a `build` made in the work tree from the user's own, which must never be replaced.
//!
//! A user may put a hand-made model where a `build` would write one. So each built file is noted in the cache and
//! marked with an extended attribute. Any other file at such a path is moved aside while the command runs, and is then
//! put back.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::source_tree::Digests;
use crate::util::files;

/// The extended attribute in which a built file carries its own digest, so that it is known even after the cache has
/// been deleted. Not every file system keeps one.
const ATTRIBUTE: &str = "user.latency-budget.built";
/// The extension that a user's file is given while it is moved aside.
const ASIDE_EXTENSION: &str = "before-build";

/// The cache's note of what a recipe last put in the work tree.
#[derive(Default, Serialize, Deserialize)]
pub struct Stamp {
    /// The id of the result that the files belong to. It is empty until the work tree is known to have all of one.
    pub record: String,
    /// What `identity` gave for each file when it was made.
    files: BTreeMap<PathBuf, String>,
}

/// Returns what a path is recognised by: the target of a link, or the digest of a file.
fn identity(path: &Path, digests: &Digests) -> Option<String> {
    path.read_link().map(|target| format!("link to {}", target.display())).ok().or_else(|| digests.of(path))
}

/// Marks a file as one that a `build` made. A link is left alone, since the file behind it is someone else's.
pub fn mark_as_built(path: &Path, digest: &str) {
    if path.symlink_metadata().is_ok_and(|file| file.is_file() && file.nlink() == 1) {
        let _ = rustix::fs::setxattr(path, ATTRIBUTE, digest.as_bytes(), rustix::fs::XattrFlags::empty());
    }
}

fn is_marked_as_built(path: &Path, identity: &str) -> bool {
    let mut value = [0; 64];
    rustix::fs::getxattr(path, ATTRIBUTE, &mut value).is_ok_and(|length| value[..length] == *identity.as_bytes())
}

impl Stamp {
    /// Marks the files of the result with the id `record`, which are now in place. `made` gives each with its digest.
    pub fn new<'a>(record: &str, made: impl Iterator<Item = (PathBuf, &'a String)>) -> Self {
        let mut files = BTreeMap::new();
        for (path, digest) in made {
            mark_as_built(&path, digest);
            let of_a_link = path.is_symlink().then(|| identity(&path, &Digests::default())).flatten();
            files.insert(path, of_a_link.unwrap_or_else(|| digest.clone()));
        }
        Self { record: record.to_owned(), files }
    }

    /// Returns an empty stamp if the file is missing or damaged.
    pub fn read(path: &Path) -> Self {
        files::read_cached(path).unwrap_or_default()
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write_atomically(path, &serde_json::to_vec(self)?)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    /// Whether there is something at `path` that no `build` is known to have put there.
    pub fn is_the_users(&self, path: &Path, digests: &Digests) -> bool {
        let is_built = |identity: &String| self.files.get(path) == Some(identity) || is_marked_as_built(path, identity);
        path.symlink_metadata().is_ok() && !identity(path, digests).is_some_and(|file| is_built(&file))
    }
}

/// Returns the path that a user's file has while it is moved aside.
fn aside_path(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{ASIDE_EXTENSION}"));
    name.into()
}

/// Keeps the user's files under another name while a command that may write them runs. Dropping it puts them back.
#[derive(Default)]
pub struct SetAside {
    paths: Vec<PathBuf>,
}

impl SetAside {
    /// Gives back a file that a killed run left under its other name.
    pub fn recover(path: &Path, digests: &Digests) -> Result<()> {
        let kept = aside_path(path);
        if kept.symlink_metadata().is_err() {
            return Ok(());
        }
        ensure!(
            !path.exists() || digests.of(path) == digests.of(&kept),
            "a run that was interrupted left your {} as {}; keep one of the two, and remove the other",
            files::shortened(path).display(),
            files::shortened(&kept).display()
        );
        Ok(fs::rename(kept, path)?)
    }

    /// Moves a file aside, and leaves nothing at its path.
    pub fn take(&mut self, path: &Path) -> Result<()> {
        fs::rename(path, aside_path(path)).with_context(|| format!("cannot rename {}", path.display()))?;
        self.paths.push(path.to_owned());
        Ok(())
    }

    /// Moves a file aside, and leaves a copy at its path for the command to read.
    pub fn take_and_leave_a_copy(&mut self, path: &Path) -> Result<()> {
        self.take(path)?;
        files::replace_with_copy(&aside_path(path), path)
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        // If this fails, the next run recovers the file.
        self.paths.iter().for_each(|path| _ = fs::rename(aside_path(path), path));
    }
}
