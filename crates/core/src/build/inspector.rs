//! Turns the trace of a `build` command into a record of what it read, and checks such a record against a tree.
//!
//! Only the repository's own files and the Python packages are recorded. The check decides whether a cached result can
//! be used in place of running the command.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::python_reads::PythonReads;
use super::reads::{PathState, Reads};
use super::recipe::Recipe;
use super::source_tree::{Digests, SourceTree, is_generated, is_source_of};
use super::trace::{Trace, Usage};
use crate::util::files;
use crate::util::git::Git;
use crate::util::patterns::Glob;

/// Looks at the files of one tree, on behalf of one recipe. Each file's digest is computed once.
pub struct TreeInspector<'a> {
    recipe: &'a Recipe,
    tree: &'a SourceTree<'a>,
    digests: Digests,
}

impl<'a> TreeInspector<'a> {
    pub fn new(recipe: &'a Recipe, tree: &'a SourceTree) -> Self {
        Self { recipe, tree, digests: Digests::default() }
    }

    /// Returns the key under which `Reads` keeps a path.
    fn name_of(&self, path: &Path) -> OsString {
        self.recipe.name_of(path).into()
    }

    /// Returns what is at `path` now. If `is_listed`, a folder comes with the names in it, except for the `products`.
    fn state_of(&self, path: &Path, is_listed: bool, products: &BTreeSet<OsString>) -> PathState {
        let located = self.tree.locate(path);
        if !located.is_dir() {
            return self.digests.of(&located).map_or(PathState::Missing, PathState::File);
        }
        if !is_listed {
            return PathState::Folder;
        }
        let names = self.tree.listing(path).into_iter();
        PathState::Listing(names.filter(|name| !products.contains(&self.name_of(&path.join(name)))).collect())
    }

    /// Returns `path` as a path of this tree, if it is a source of this tree or of the work tree that shares files with
    /// it.
    fn own_path(&self, path: &Path) -> Option<PathBuf> {
        let within = |path: &Path| {
            // A checkout usually lies within the work tree, so it is tried first.
            let mut roots = [self.tree.root].into_iter().chain(self.tree.shared.map(|shared| shared.work_tree));
            let root = roots.find(|root| path.starts_with(root)).filter(|root| is_source_of(root, path))?;
            Some(files::normalised(&self.tree.root.join(path.strip_prefix(root).ok()?)))
        };
        within(path).or_else(|| within(&path.canonicalize().ok()?))
    }

    /// Whether the command ran a program that Cargo had built earlier. The trace does not show the sources of such a
    /// program, unless Cargo checked them in this run.
    fn runs_a_prebuilt_program(&self, trace: &Trace) -> bool {
        let is_from_cargo = |path: &Path| {
            let mut folders = path.ancestors().take_while(|folder| folder.starts_with(self.tree.root));
            folders.any(|folder| folder.join(".rustc_info.json").exists())
        };
        trace.paths.iter().any(|(path, usage)| usage.was_executed && is_from_cargo(path))
            && !trace.paths.keys().any(|path| path.ends_with("Cargo.toml"))
    }

    /// Returns every source file of the tree that git does not ignore.
    fn whole_tree(&self) -> Result<BTreeSet<PathBuf>> {
        let root = self.tree.root;
        let without_git = |_| Glob::within(root, "**")?.files(is_generated).collect::<Result<Vec<_>>>();
        let files = Git(root.to_owned()).files_not_ignored().or_else(without_git)?;
        Ok(files.into_iter().filter(|path| is_source_of(root, path)).collect())
    }

    /// Returns what the command found at a path that it used. Returns `None` if it only wrote there, without looking
    /// first.
    fn state_found(&self, path: &Path, usage: &Usage, products: &BTreeSet<OsString>) -> Option<PathState> {
        let is_overwritten = usage.was_written && !usage.was_opened();
        let is_new = !usage.existed && (usage.was_written || path.exists());
        match is_new || is_overwritten {
            true => self.digests.of(path).filter(|_| usage.was_looked_for).map(PathState::CreatedFile),
            false if !usage.existed => Some(PathState::Missing),
            false => Some(self.state_of(path, usage.was_opened(), products)),
        }
    }

    /// Records what a traced command read. `made` are the files that it was run for, and `hook` is the
    /// `sitecustomize.py` that it was given.
    pub fn reads(&self, trace: &Trace, made: &[PathBuf], hook: &Path) -> Result<Reads> {
        let (python, sites) = PythonReads::from_trace(trace, hook, self.tree.tools)?;
        let products = made.iter().map(|path| self.name_of(path)).collect();
        let has_gaps = trace.has_gaps || self.runs_a_prebuilt_program(trace);
        let mut reads = Reads { python, has_gaps, products, ..Reads::default() };

        for (path, usage) in trace.paths.iter().filter(|(path, _)| !sites.iter().any(|site| path.starts_with(site))) {
            let Some(path) = self.own_path(path).filter(|path| !made.contains(path)) else { continue };
            if let Some(state) = self.state_found(&path, usage, &reads.products) {
                reads.seen.insert(self.name_of(&path), state);
            }
        }

        let mut assumed = self.recipe.source_files()?;
        if has_gaps {
            assumed.extend(self.whole_tree()?);
        }
        for path in assumed.iter().filter(|path| !made.contains(path)) {
            reads.assumed.insert(self.name_of(path), self.state_of(path, false, &reads.products));
        }
        Ok(reads)
    }

    /// Whether the command would find in this tree all that it found when `reads` was recorded. `sources` are the files
    /// that the recipe's `sources` match now.
    pub fn finds_the_same(&self, reads: &Reads, sources: &BTreeSet<PathBuf>) -> Result<bool> {
        let is_recorded = |path: &PathBuf| {
            let name = self.name_of(path);
            reads.assumed.contains_key(&name) || reads.seen.contains_key(&name) || reads.products.contains(&name)
        };
        let is_unchanged = |(path, recorded): (PathBuf, &PathState)| {
            let is_listed = matches!(recorded, PathState::Listing(_));
            match (recorded, self.state_of(&path, is_listed, &reads.products)) {
                (PathState::CreatedFile(_), PathState::Missing) => true,
                (PathState::CreatedFile(created), PathState::File(present)) => *created == present,
                (recorded, present) => *recorded == present,
            }
        };
        if !(sources.iter().all(is_recorded) && reads.all(self.recipe).all(is_unchanged)) {
            return Ok(false);
        }
        if reads.has_gaps && !self.whole_tree()?.iter().all(is_recorded) {
            return Ok(false);
        }
        match &reads.python {
            Some(packages) => Ok(packages.are_the_same_in(&*self.tree.tools.python()?)),
            None => Ok(true),
        }
    }
}
