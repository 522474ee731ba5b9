//! The cache on disk, which keeps checkouts, compiled workers, exported models and Python environments between runs.
//!
//! Each entry is a folder that is named for a hash of its key. Several runs may use the cache at once, and file locks
//! keep them apart. When a run ends, it removes the entries that have gone unused for longest until the rest fit the
//! size limit.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use walkdir::WalkDir;

use crate::profile::units;

const FOLDER_VARIABLE: &str = "LATENCY_CACHE";
const SIZE_VARIABLE: &str = "LATENCY_CACHE_SIZE";
const DEFAULT_SIZE: u64 = 4 << 30;
/// The name of a file in each entry. Every run that uses the entry holds a shared lock on it, and updates its time.
pub const IN_USE: &str = ".in-use";
/// The extension of an entry that is being removed.
const EVICTED: &str = "evicted-entry";
/// The name of the file that tells backup tools, and the search for a build's sources, to skip a folder.
pub const CACHE_TAG: &str = "CACHEDIR.TAG";

/// One run's access to the cache. Dropping it trims the cache to its size limit.
pub struct Cache {
    root: PathBuf,
    /// The size limit, in bytes.
    size: u64,
    /// The locked `IN_USE` file of each entry that this run has opened.
    in_use: RefCell<HashMap<PathBuf, File>>,
}

/// A folder in the cache. No run removes it while the `Cache` that opened it lives.
pub struct Entry {
    pub path: PathBuf,
}

/// Opens a lock file for both reading and writing. NFS needs the first for a shared lock, and the second for an
/// exclusive one.
fn open_to_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Waits for an exclusive lock, which lasts until the file is dropped or its process dies.
fn lock(path: &Path) -> io::Result<File> {
    let file = open_to_lock(path)?;
    file.lock().map(|()| file)
}

impl Cache {
    pub fn new(root: &Path) -> Self {
        let root = crate::util::files::normalised(&std::path::absolute(root).unwrap_or_else(|_| root.to_owned()));
        Self { root, size: DEFAULT_SIZE, in_use: RefCell::default() }
    }

    /// Opens the cache with the folder and size that `LATENCY_CACHE` and `LATENCY_CACHE_SIZE` give, if they are set.
    pub fn from_environment(default_root: &Path) -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let mut cache = Self::new(variable(FOLDER_VARIABLE).as_ref().map_or(default_root, Path::new));
        if let Some(size) = variable(SIZE_VARIABLE) {
            cache.size = units::size(&size.to_string_lossy()).map_err(|why| anyhow!("{SIZE_VARIABLE}: {why}"))? as u64;
        }
        Ok(cache)
    }

    /// Takes the lock that a run must hold to open or remove an entry.
    fn lock_index(&self) -> io::Result<File> {
        fs::create_dir_all(&self.root)?;
        // Only an empty folder is marked as a cache. Git and backup tools must not skip one that holds the user's
        // files.
        if self.root.read_dir()?.next().is_none() {
            fs::write(self.root.join(CACHE_TAG), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
            fs::write(self.root.join(".gitignore"), "*\n")?;
        }
        lock(&self.root.join("index.lock"))
    }

    /// Opens the entry for `key`, which is empty if it is new. `kind` begins the name of its folder.
    pub fn entry(&self, kind: &str, key: &[u8]) -> Result<Entry> {
        let path = self.root.join(format!("{kind}-{}", &blake3::hash(key).to_hex()[..24]));
        let open = || {
            let _lock = self.lock_index()?;
            fs::create_dir_all(&path)?;
            let marker = open_to_lock(&path.join(IN_USE))?;
            marker.lock_shared().and_then(|()| marker.set_modified(SystemTime::now()))?;
            self.in_use.borrow_mut().insert(path.clone(), marker);
            path.canonicalize()
        };
        let failed = || format!("cannot use the cache {}; choose another with {FOLDER_VARIABLE}", self.root.display());
        open().map(|path| Entry { path }).with_context(failed)
    }

    /// Lets go of every entry that this run has opened, and trims the cache. They must be opened again before any use.
    pub fn release_all(&self) {
        self.in_use.borrow_mut().clear();
        // If this fails, the next run tries again.
        let _ = self.trim();
    }

    /// Removes the entries that have gone unused for longest, until the rest fit.
    fn trim(&self) -> io::Result<()> {
        let _lock = self.lock_index()?;
        let mut entries = Vec::new();
        for path in fs::read_dir(&self.root)?.flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|extension| extension == EVICTED) {
                let _ = fs::remove_dir_all(path);
            } else if let Ok(used) = path.join(IN_USE).metadata().and_then(|marker| marker.modified()) {
                entries.push((used, size_of_folder(&path), path));
            }
        }
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in entries {
            if total > self.size && open_to_lock(&path.join(IN_USE))?.try_lock().is_ok() {
                // A run that is killed here must not leave half of an entry under its name.
                let evicted = path.with_extension(EVICTED);
                if fs::rename(path, &evicted).and_then(|()| fs::remove_dir_all(evicted)).is_ok() {
                    total -= size;
                }
            }
        }
        Ok(())
    }
}

/// Returns the bytes in a folder. A file with several hard links, as uv's packages have, counts only by its share.
fn size_of_folder(folder: &Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    files.map(|file| file.len() / file.nlink().max(1)).sum()
}

impl Drop for Cache {
    fn drop(&mut self) {
        if !self.in_use.borrow().is_empty() {
            // If this fails, the next run tries again.
            let _ = self.trim();
        }
    }
}

impl Entry {
    /// Takes the lock that a run must hold while it changes the entry's contents.
    pub fn lock(&self) -> Result<File> {
        lock(&self.path.join(".changing")).with_context(|| format!("cannot lock {}", self.path.display()))
    }

    /// Returns the entry's subfolder `name`, after calling `fill` to make it if it does not exist. The folder appears
    /// whole or not at all.
    pub fn folder(&self, name: impl AsRef<Path>, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let path = self.path.join(name);
        if path.exists() {
            return Ok(path);
        }
        let _lock = self.lock()?;
        if !path.exists() {
            let partial = self.path.join("partial");
            let _ = fs::remove_dir_all(&partial);
            fs::create_dir_all(&partial)?;
            // The staging folder has a new name each time, since a process of a killed run may still be writing to the
            // last.
            let staged = tempfile::tempdir_in(partial)?;
            fill(staged.path())?;
            fs::create_dir_all(path.parent().unwrap_or(&self.path))?;
            fs::rename(staged, &path)?;
        }
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    fn with_size(root: &Path, size: u64) -> Cache {
        let mut cache = Cache::new(root);
        cache.size = size;
        cache
    }

    fn megabyte(cache: &Cache, key: &str) -> PathBuf {
        let entry = cache.entry("test", key.as_bytes()).unwrap();
        fs::write(entry.path.join("data"), vec![0; 1_000_000]).unwrap();
        entry.path
    }

    #[test]
    fn the_entries_unused_for_longest_go_but_none_in_use_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("the user's")).unwrap();
        let still_running = Cache::new(root.path());
        let in_use = megabyte(&still_running, "in use");
        let [old, recent] = ["old", "recent"].map(|key| megabyte(&Cache::new(root.path()), key));
        let new = megabyte(&with_size(root.path(), 3_500_000), "new");
        assert_eq!([&in_use, &old, &recent, &new].map(|entry| entry.exists()), [true, false, true, true]);
        megabyte(&with_size(root.path(), 0), "new");
        assert_eq!([&in_use, &recent, &new].map(|entry| entry.exists()), [true, false, true]);
        assert!(root.path().join("the user's").exists());
    }

    #[test]
    fn a_folder_is_filled_once_and_never_in_part() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path());
        let entry = cache.entry("test", b"").unwrap();
        let fill = |file: &'static str| move |folder: &Path| Ok(fs::write(folder.join(file), "")?);
        assert!(entry.folder("tree", |folder| fill("half")(folder).and_then(|()| bail!("failed"))).is_err());
        entry.folder("tree", fill("first")).unwrap();
        let tree = entry.folder("tree", fill("second")).unwrap();
        assert_eq!(["half", "first", "second"].map(|file| tree.join(file).exists()), [false, true, false]);
    }
}
