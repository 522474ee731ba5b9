//! Tells the files that a `build` made in the work tree from the user's own, which are never replaced.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::tree::Digests;
use crate::util::files;

/// The extended attribute in which a built file carries its own digest, so that it is known even after the cache has
/// been deleted. Not every file system keeps one.
const ATTRIBUTE: &str = "user.latency-budget.built";
const ASIDE: &str = "before-build";

/// The cache's note of what a recipe last put in the work tree.
#[derive(Default, Serialize, Deserialize)]
pub struct Stamp {
    /// The id of that result.
    pub record: String,
    /// What `identity` gave for each file.
    files: BTreeMap<PathBuf, String>,
}

/// A link is known by its target, and a file by its digest.
fn identity(path: &Path, digests: &Digests) -> Option<String> {
    path.read_link().map(|target| format!("link to {}", target.display())).ok().or_else(|| digests.of(path))
}

/// Has a file say that a `build` made it. A link is left alone, since the file behind it is someone else's.
pub fn mark_as_built(path: &Path, digest: &str) {
    if path.symlink_metadata().is_ok_and(|it| it.is_file() && it.nlink() == 1) {
        let _ = rustix::fs::setxattr(path, ATTRIBUTE, digest.as_bytes(), rustix::fs::XattrFlags::empty());
    }
}

fn is_marked_as_built(path: &Path, identity: &str) -> bool {
    let mut value = [0; 64];
    rustix::fs::getxattr(path, ATTRIBUTE, &mut value).is_ok_and(|length| value[..length] == *identity.as_bytes())
}

impl Stamp {
    /// For the files of a result, which are now in place, each with its digest.
    pub fn new<'a>(record: &str, made: impl Iterator<Item = (PathBuf, &'a String)>) -> Self {
        let mut files = BTreeMap::new();
        for (path, digest) in made {
            mark_as_built(&path, digest);
            let of_a_link = path.is_symlink().then(|| identity(&path, &Digests::default())).flatten();
            files.insert(path, of_a_link.unwrap_or_else(|| digest.clone()));
        }
        Self { record: record.to_owned(), files }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    /// Whether there is something at `path` that no `build` is known to have put there.
    pub fn is_the_users(&self, path: &Path, digests: &Digests) -> bool {
        let is_built = |identity: &String| self.files.get(path) == Some(identity) || is_marked_as_built(path, identity);
        path.symlink_metadata().is_ok() && !identity(path, digests).is_some_and(|it| is_built(&it))
    }
}

fn aside(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{ASIDE}"));
    name.into()
}

/// Keeps the user's files under another name while a command that may write them runs.
#[derive(Default)]
pub struct SetAside(Vec<PathBuf>);

impl SetAside {
    /// Gives back a file that a killed run left under its other name.
    pub fn recover(path: &Path, digests: &Digests) -> Result<()> {
        let kept = aside(path);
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

    /// `keep_a_copy` is for a file that the command may need to read.
    pub fn add(&mut self, path: &Path, keep_a_copy: bool) -> Result<()> {
        fs::rename(path, aside(path)).with_context(|| format!("cannot rename {}", path.display()))?;
        self.0.push(path.to_owned());
        if keep_a_copy { files::replace_with_copy(&aside(path), path) } else { Ok(()) }
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        // If this fails, the next run recovers the file.
        self.0.iter().for_each(|path| _ = fs::rename(aside(path), path));
    }
}
