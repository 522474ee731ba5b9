//! The results of one command that the cache holds, each with what the command read to make it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Recipe;
use super::reads::{Observer, Reads};
use super::tree::{Digests, Tree};
use crate::cache::{Cache, Entry};
use crate::util::files;

const RESULTS_REMEMBERED: usize = 32;
const RECORD_EXTENSION: &str = "record";

/// One run of the command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: String,
    pub reads: Reads,
    /// The digest of each file that it made, by its path from the recipe's folder.
    digests: BTreeMap<OsString, String>,
}

impl Record {
    /// The files that it made for `recipe`, each with its digest.
    pub fn files<'a>(&'a self, recipe: &'a Recipe) -> impl Iterator<Item = (PathBuf, &'a String)> {
        self.digests.iter().map(|(name, digest)| (recipe.path_of(name), digest))
    }
}

/// While this lives, no other run builds with the same command.
pub struct Results<'a> {
    cache: &'a Cache,
    recipe: &'a Recipe,
    tree: &'a Tree<'a>,
    index: Entry,
    /// The newest first, so that two trees which several results would suit get the same one.
    records: Vec<Record>,
    _lock: fs::File,
}

/// A record's file begins with the digest of the rest, so that a damaged one is the same as none.
fn read_record(path: &Path) -> Option<Record> {
    let bytes = fs::read(path).ok()?;
    let (digest, rest) = bytes.split_first_chunk()?;
    (blake3::hash(rest) == *digest).then(|| postcard::from_bytes(rest).ok())?
}

fn write_record(path: &Path, record: &Record) -> Result<()> {
    let bytes = postcard::to_stdvec(record)?;
    files::write_atomically(path, &[blake3::hash(&bytes).as_bytes(), &bytes[..]].concat())
}

impl<'a> Results<'a> {
    pub fn open(cache: &'a Cache, recipe: &'a Recipe, tree: &'a Tree) -> Result<Self> {
        let index = cache.entry("build", format!("{:?}", (&recipe.command, &tree.variables)).as_bytes())?;
        let lock = index.lock()?;
        let paths = index.0.read_dir()?.flatten().map(|entry| entry.path());
        let paths = paths.filter(|path| path.extension().is_some_and(|it| it == RECORD_EXTENSION));
        let paths = paths.sorted_by(|one, other| other.cmp(one)).collect_vec();
        paths.iter().skip(RESULTS_REMEMBERED).for_each(|path| _ = fs::remove_file(path));
        let records = paths.iter().filter_map(|path| read_record(path)).collect();
        Ok(Self { cache, recipe, tree, index, records, _lock: lock })
    }

    /// Those of `others` whose files the command has been seen to read.
    pub fn known_to_need(&self, others: &[Recipe]) -> Vec<Recipe> {
        let is_needed = |other: &&Recipe| self.records.iter().any(|it| it.reads.uses_files_of(self.recipe, other));
        others.iter().filter(is_needed).cloned().collect()
    }

    fn copy_of(&self, record: &Record, file: &Path) -> Result<PathBuf> {
        let name = blake3::hash(self.recipe.name_of(file).as_os_str().as_bytes());
        Ok(self.cache.entry("built", record.id.as_bytes())?.0.join(name.to_string()))
    }

    /// A result that the command would give in this tree. One whose files are damaged or gone is passed over.
    pub fn find(&self) -> Result<Option<Record>> {
        let (observer, sources) = (Observer::new(self.recipe, self.tree), self.recipe.source_files()?);
        for record in &self.records {
            let makes = |output: &PathBuf| record.files(self.recipe).any(|(path, _)| path == *output);
            if self.recipe.outputs.iter().all(makes)
                && observer.finds_the_same(&record.reads, &sources)?
                && self.is_whole(record)?
            {
                return Ok(Some(record.clone()));
            }
        }
        Ok(None)
    }

    /// A damaged copy is mended from the tree, if that has the right bytes.
    fn is_whole(&self, record: &Record) -> Result<bool> {
        let digests = Digests::default();
        for (path, digest) in record.files(self.recipe) {
            let copy = self.copy_of(record, &path)?;
            if digests.of(&copy).as_ref() != Some(digest) {
                if digests.of(&path).as_ref() != Some(digest) {
                    return Ok(false);
                }
                files::replace_with_copy(&path, &copy)?;
            }
        }
        Ok(true)
    }

    /// Keeps the files that the command has just `made`.
    pub fn add(&self, reads: Reads, made: &[PathBuf]) -> Result<Record> {
        let now = std::time::UNIX_EPOCH.elapsed()?.as_nanos();
        let mut record =
            Record { id: format!("{now:024}-{:016x}", fastrand::u64(..)), reads, digests: BTreeMap::new() };
        for path in made {
            let digest = files::digest(path).with_context(|| format!("cannot read {}", path.display()))?;
            files::replace_with_copy(path, &self.copy_of(&record, path)?)?;
            record.digests.insert(self.recipe.name_of(path).into(), digest.to_string());
        }
        write_record(&self.index.0.join(&record.id).with_extension(RECORD_EXTENSION), &record).map(|()| record)
    }

    /// Gives the tree a result's files, in place of whatever has their names.
    pub fn restore(&self, record: &Record, present: &Digests) -> Result<()> {
        let mut differing =
            record.files(self.recipe).filter(|(path, digest)| present.of(path).as_ref() != Some(*digest));
        differing.try_for_each(|(path, _)| files::replace_with_copy(&self.copy_of(record, &path)?, &path))
    }
}
