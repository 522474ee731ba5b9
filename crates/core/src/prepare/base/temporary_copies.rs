//! Copies ignored files of the work tree into the base's checkout, for as long as a `build` runs there.
//!
//! The checkout stays in the cache, and a later change with the same base may have other weights. So the copies are
//! always removed again, even those that a killed run left. `sharing_rules.rs` decides which files are copied.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use crate::cache::Entry;
use crate::prepare::revision::Revision;
use crate::util::files;

/// The copies that a checkout has. Dropping this removes them.
pub struct TemporaryCopies<'a> {
    revision: &'a Revision,
    /// The folder with the list of the copies, by which the next run removes those of a run that was killed.
    entry: Entry,
    /// The files and folders that were made in the checkout.
    copies: Vec<PathBuf>,
    /// This lock keeps other runs from building in the checkout meanwhile.
    _lock: fs::File,
}

impl<'a> TemporaryCopies<'a> {
    const LIST: &'static str = "loans.json";

    /// Waits for other runs to finish with the checkout, and removes any copies that were left in it.
    pub fn open(revision: &'a Revision) -> Result<Self> {
        let entry = Entry { path: revision.entry.folder("loans", |_| Ok(()))? };
        let lock = entry.lock()?;
        let copies = files::read_cached(&entry.path.join(Self::LIST)).unwrap_or_default();
        let mut temporary = Self { revision, entry, copies, _lock: lock };
        temporary.remove_all();
        Ok(temporary)
    }

    /// Copies those of `paths` that the checkout lacks, and returns whether there were any. A folder is made without
    /// its contents.
    pub fn add(&mut self, paths: &[PathBuf]) -> Result<bool> {
        let mut missing = Vec::new();
        for path in paths.iter().unique() {
            let copy = self.revision.place_to_write(path)?;
            if !copy.exists() && !self.copies.contains(&copy) {
                missing.push((path, copy));
            }
        }
        // The list is written first, so that it is complete even if this run is killed while copying.
        for (_, copy) in &missing {
            self.copies.extend(copy.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned));
        }
        files::write_atomically(&self.entry.path.join(Self::LIST), &serde_json::to_vec(&self.copies)?)?;
        for (path, copy) in &missing {
            if path.is_dir() { fs::create_dir_all(copy)? } else { files::replace_with_copy(path, copy)? }
        }
        Ok(!missing.is_empty())
    }

    /// Removes the copies, each file before the folder that holds it.
    fn remove_all(&mut self) {
        for copy in std::mem::take(&mut self.copies).into_iter().sorted().rev() {
            let _ = fs::remove_file(&copy).or_else(|_| fs::remove_dir(&copy));
        }
        let _ = fs::remove_file(self.entry.path.join(Self::LIST));
    }
}

impl Drop for TemporaryCopies<'_> {
    fn drop(&mut self) {
        self.remove_all();
    }
}
