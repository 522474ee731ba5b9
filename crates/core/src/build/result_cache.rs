//! The cached results of one `build` command.
//!
//! A result is a copy of the files that the command made, with a record of what it read to make them. Any tree in which
//! those reads would come out the same can take the files, without running the command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::inspector::TreeInspector;
use super::reads::Reads;
use super::recipe::Recipe;
use super::source_tree::{Digests, SourceTree};
use crate::cache::{Cache, Entry};
use crate::util::files;

/// This is enough for a bisection to find again what it made of its first commits.
const RESULTS_REMEMBERED: usize = 128;
/// Raise the number with any change to `BuildResult`, so that records in an earlier form are not read.
const RECORD_EXTENSION: &str = "record2";

/// What one successful run of the command read and made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildResult {
    /// The id begins with the time of the run, so that ids sort by age.
    pub id: String,
    pub reads: Reads,
    /// The digest of each file that the command made, by its path from the recipe's folder.
    digests: BTreeMap<OsString, String>,
}

impl BuildResult {
    /// Returns the files that the command made, each with its digest, in the tree that `recipe` belongs to.
    pub fn files<'a>(&'a self, recipe: &'a Recipe) -> impl Iterator<Item = (PathBuf, &'a String)> {
        self.digests.iter().map(|(name, digest)| (recipe.path_of(name), digest))
    }
}

/// The results of one command. While this is open, no other run of the harness builds with that command.
pub struct ResultCache<'a> {
    cache: &'a Cache,
    recipe: &'a Recipe,
    tree: &'a SourceTree<'a>,
    /// The cache entry that holds the records. The files of each result have an entry of their own.
    index: Entry,
    /// The newest comes first, so that two trees which several results would suit get the same one.
    results: Vec<BuildResult>,
    _lock: fs::File,
}

/// Returns `None` for a damaged record. A record's file begins with the digest of the rest, which shows any damage.
fn read_result(path: &Path) -> Option<BuildResult> {
    let bytes = fs::read(path).ok()?;
    let (digest, rest) = bytes.split_first_chunk()?;
    (blake3::hash(rest) == *digest).then(|| postcard::from_bytes(rest).ok())?
}

fn write_result(path: &Path, result: &BuildResult) -> Result<()> {
    let bytes = postcard::to_stdvec(result)?;
    files::write_atomically(path, &[blake3::hash(&bytes).as_bytes(), &bytes[..]].concat())
}

impl<'a> ResultCache<'a> {
    /// Locks and reads the results of a recipe's command, for use in `tree`. The oldest are removed if there are too
    /// many.
    pub fn open(cache: &'a Cache, recipe: &'a Recipe, tree: &'a SourceTree) -> Result<Self> {
        let index = cache.entry("build", format!("{:?}", (&recipe.command, &tree.variables_digest)).as_bytes())?;
        let lock = index.lock()?;
        let paths = index.path.read_dir()?.flatten().map(|entry| entry.path());
        let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == RECORD_EXTENSION));
        let paths = paths.sorted_by(|one, other| other.cmp(one)).collect_vec();
        paths.iter().skip(RESULTS_REMEMBERED).for_each(|path| _ = fs::remove_file(path));
        let results = paths.iter().filter_map(|path| read_result(path)).collect();
        Ok(Self { cache, recipe, tree, index, results, _lock: lock })
    }

    /// Returns those of the recipes `others` whose files the command has read in any earlier run.
    pub fn known_to_need(&self, others: &[Recipe]) -> Vec<Recipe> {
        let is_needed =
            |other: &&Recipe| self.results.iter().any(|result| result.reads.uses_files_of(self.recipe, other));
        others.iter().filter(is_needed).cloned().collect()
    }

    /// Returns the path at which the cache keeps one file of a result.
    fn copy_of(&self, result: &BuildResult, file: &Path) -> Result<PathBuf> {
        let name = blake3::hash(self.recipe.name_of(file).as_os_str().as_bytes());
        Ok(self.cache.entry("built", result.id.as_bytes())?.path.join(name.to_string()))
    }

    /// Returns a result that the command would give in this tree. One whose files are damaged or gone is passed over.
    pub fn find(&self) -> Result<Option<BuildResult>> {
        self.find_among(|_| true)
    }

    /// Does the same as `find`, among the results that are `acceptable`.
    pub fn find_among(&self, acceptable: impl Fn(&BuildResult) -> bool) -> Result<Option<BuildResult>> {
        let inspector = TreeInspector::new(self.recipe, self.tree);
        let sources = self.recipe.source_files()?;
        for result in self.results.iter().filter(|result| acceptable(result)) {
            let makes = |output: &PathBuf| result.files(self.recipe).any(|(path, _)| path == *output);
            if self.recipe.outputs.iter().all(makes)
                && inspector.finds_the_same(&result.reads, &sources)?
                && self.is_whole(result)?
            {
                return Ok(Some(result.clone()));
            }
        }
        Ok(None)
    }

    /// Whether the cache still has all the files of a result. A damaged copy is mended from the tree, if that has the
    /// right bytes.
    fn is_whole(&self, result: &BuildResult) -> Result<bool> {
        let digests = Digests::default();
        for (path, digest) in result.files(self.recipe) {
            let copy = self.copy_of(result, &path)?;
            if digests.of(&copy).as_ref() != Some(digest) {
                if digests.of(&path).as_ref() != Some(digest) {
                    return Ok(false);
                }
                files::replace_with_copy(&path, &copy)?;
            }
        }
        Ok(true)
    }

    /// Stores the files that the command has just `made`, as a new result.
    pub fn add(&self, reads: Reads, made: &[PathBuf]) -> Result<BuildResult> {
        let now = std::time::UNIX_EPOCH.elapsed()?.as_nanos();
        let mut result =
            BuildResult { id: format!("{now:024}-{:016x}", fastrand::u64(..)), reads, digests: BTreeMap::new() };
        for path in made {
            let digest = files::digest(path).with_context(|| format!("cannot read {}", path.display()))?;
            files::replace_with_copy(path, &self.copy_of(&result, path)?)?;
            result.digests.insert(self.recipe.name_of(path).into(), digest.to_string());
        }
        write_result(&self.index.path.join(&result.id).with_extension(RECORD_EXTENSION), &result).map(|()| result)
    }

    /// Copies a result's files into the tree, in place of whatever has their names. Files that `present` shows to be
    /// right already are left alone.
    pub fn restore(&self, result: &BuildResult, present: &Digests) -> Result<()> {
        let mut differing =
            result.files(self.recipe).filter(|(path, digest)| present.of(path).as_ref() != Some(*digest));
        differing.try_for_each(|(path, _)| files::replace_with_copy(&self.copy_of(result, &path)?, &path))
    }
}
