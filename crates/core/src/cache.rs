//! Keeps checkouts, builds and models between runs, within a size. Runs may share it.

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
/// In each entry. Every run that uses the entry holds a shared lock on it, and sets its time.
pub const IN_USE: &str = ".in-use";
/// The extension of an entry that is being removed.
const EVICTED: &str = "evicted-entry";
/// Tells backup tools, and the search for a build's sources, to pass the folder by.
pub const CACHE_TAG: &str = "CACHEDIR.TAG";

pub struct Cache {
    root: PathBuf,
    size: u64,
    in_use: RefCell<HashMap<PathBuf, File>>,
}

/// A folder that no run removes while its `Cache` lives.
pub struct Entry(pub PathBuf);

/// NFS shares a lock only on a file that is open for reading, and gives it alone only on one open for writing.
fn open_to_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Waits for the lock, which lasts until the file is dropped or its process dies.
fn lock(path: &Path) -> io::Result<File> {
    let file = open_to_lock(path)?;
    file.lock().map(|()| file)
}

impl Cache {
    pub fn new(root: &Path) -> Self {
        let root = crate::util::files::normalised(&std::path::absolute(root).unwrap_or_else(|_| root.to_owned()));
        Self { root, size: DEFAULT_SIZE, in_use: RefCell::default() }
    }

    pub fn from_environment(default_root: &Path) -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let mut cache = Self::new(variable(FOLDER_VARIABLE).as_ref().map_or(default_root, Path::new));
        if let Some(size) = variable(SIZE_VARIABLE) {
            cache.size = units::size(&size.to_string_lossy()).map_err(|why| anyhow!("{SIZE_VARIABLE}: {why}"))? as u64;
        }
        Ok(cache)
    }

    /// Held to open or remove an entry.
    fn lock_index(&self) -> io::Result<File> {
        fs::create_dir_all(&self.root)?;
        // A folder that already holds something of the user's is not ours to have git and backups pass by.
        if self.root.read_dir()?.next().is_none() {
            fs::write(self.root.join(CACHE_TAG), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
            fs::write(self.root.join(".gitignore"), "*\n")?;
        }
        lock(&self.root.join("index.lock"))
    }

    /// It is empty if it is new.
    pub fn entry(&self, kind: &str, key: &[u8]) -> Result<Entry> {
        let path = self.root.join(format!("{kind}-{}", &blake3::hash(key).to_hex()[..24]));
        let open = || {
            let _index = self.lock_index()?;
            fs::create_dir_all(&path)?;
            let marker = open_to_lock(&path.join(IN_USE))?;
            marker.lock_shared().and_then(|()| marker.set_modified(SystemTime::now()))?;
            self.in_use.borrow_mut().insert(path.clone(), marker);
            path.canonicalize()
        };
        let failed = || format!("cannot use the cache {}; choose another with {FOLDER_VARIABLE}", self.root.display());
        open().map(Entry).with_context(failed)
    }

    /// Removes the entries that have gone unused for longest, until the rest fit.
    fn trim(&self) -> io::Result<()> {
        let _index = self.lock_index()?;
        let mut entries = Vec::new();
        for path in fs::read_dir(&self.root)?.flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|it| it == EVICTED) {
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
                let condemned = path.with_extension(EVICTED);
                if fs::rename(path, &condemned).and_then(|()| fs::remove_dir_all(condemned)).is_ok() {
                    total -= size;
                }
            }
        }
        Ok(())
    }
}

/// A file with several names, as uv's packages have, counts only by its share.
fn size_of_folder(folder: &Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    files.map(|file| file.len() / file.nlink().max(1)).sum()
}

impl Drop for Cache {
    fn drop(&mut self) {
        if !self.in_use.borrow().is_empty() {
            // The next run tries again.
            let _ = self.trim();
        }
    }
}

impl Entry {
    /// Hold this to change what the entry has.
    pub fn lock(&self) -> Result<File> {
        lock(&self.0.join(".changing")).with_context(|| format!("cannot lock {}", self.0.display()))
    }

    /// The folder `name`, which `fill` makes unless it exists. It appears whole or not at all.
    pub fn folder(&self, name: impl AsRef<Path>, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let path = self.0.join(name);
        if path.exists() {
            return Ok(path);
        }
        let _changing = self.lock()?;
        if !path.exists() {
            let partial = self.0.join("partial");
            let _ = fs::remove_dir_all(&partial);
            fs::create_dir_all(&partial)?;
            // A new name each time, since a process of a killed run may still be writing to the last.
            let staged = tempfile::tempdir_in(partial)?;
            fill(staged.path())?;
            fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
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
        fs::write(entry.0.join("data"), vec![0; 1_000_000]).unwrap();
        entry.0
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
