//! What a build's result depends on. The result serves any tree in which all of that is the same.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Recipe;
use super::python_reads::PythonReads;
use super::trace::{Trace, Usage};
use super::tree::{Digests, Tree, is_generated, is_source_of};
use crate::util::files;
use crate::util::git::Git;
use crate::util::patterns::Glob;

/// What the command found at a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Found {
    Nothing,
    /// With its digest.
    File(String),
    /// It found nothing and made a file with this digest, as a download does. Finding that file would come to the same.
    MadeFile(String),
    Folder,
    /// A folder that it listed.
    Listing(BTreeSet<OsString>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reads {
    /// The paths of the repository that the command was seen to use, each from the recipe's folder.
    seen: BTreeMap<OsString, Found>,
    /// Those that only `sources` names, or that a trace with gaps cannot rule out.
    assumed: BTreeMap<OsString, Found>,
    /// What it makes. A listing leaves these out.
    products: BTreeSet<OsString>,
    /// `None` if it ran no Python.
    pub python: Option<PythonReads>,
    pub has_gaps: bool,
}

/// Looks at one tree, for one recipe.
pub struct Observer<'a> {
    recipe: &'a Recipe,
    tree: &'a Tree<'a>,
    digests: Digests,
}

impl<'a> Observer<'a> {
    pub fn new(recipe: &'a Recipe, tree: &'a Tree) -> Self {
        Self { recipe, tree, digests: Digests::default() }
    }

    fn name_of(&self, path: &Path) -> OsString {
        self.recipe.name_of(path).into()
    }

    fn look(&self, path: &Path, is_listed: bool, products: &BTreeSet<OsString>) -> Found {
        let located = self.tree.locate(path);
        if !located.is_dir() {
            return self.digests.of(&located).map_or(Found::Nothing, Found::File);
        }
        if !is_listed {
            return Found::Folder;
        }
        let names = self.tree.listing(path).into_iter();
        Found::Listing(names.filter(|name| !products.contains(&self.name_of(&path.join(name)))).collect())
    }

    /// `path` as a path of this tree, if it is a source of this tree or of the work tree that lends to it.
    fn own_path(&self, path: &Path) -> Option<PathBuf> {
        let within = |path: &Path| {
            // A checkout usually lies within the work tree, so it is tried first.
            let mut roots = [self.tree.root].into_iter().chain(self.tree.lender.map(|lender| lender.root));
            let root = roots.find(|root| path.starts_with(root)).filter(|root| is_source_of(root, path))?;
            Some(files::normalised(&self.tree.root.join(path.strip_prefix(root).ok()?)))
        };
        within(path).or_else(|| within(&path.canonicalize().ok()?))
    }

    /// A program that was compiled earlier has sources that no trace shows, unless Cargo checked them in this run.
    fn runs_a_prebuilt_program(&self, trace: &Trace) -> bool {
        let is_from_cargo = |path: &Path| {
            let mut folders = path.ancestors().take_while(|it| it.starts_with(self.tree.root));
            folders.any(|folder| folder.join(".rustc_info.json").exists())
        };
        trace.paths.iter().any(|(path, usage)| usage.was_executed && is_from_cargo(path))
            && !trace.paths.keys().any(|path| path.ends_with("Cargo.toml"))
    }

    /// Every file that git does not ignore.
    fn whole_tree(&self) -> Result<BTreeSet<PathBuf>> {
        let root = self.tree.root;
        let without_git = |_| Glob::within(root, "**")?.files(is_generated).collect::<Result<Vec<_>>>();
        let files = Git(root.to_owned()).files_not_ignored().or_else(without_git)?;
        Ok(files.into_iter().filter(|path| is_source_of(root, path)).collect())
    }

    fn found_by(&self, path: &Path, usage: &Usage, products: &BTreeSet<OsString>) -> Option<Found> {
        let is_overwritten = usage.was_written && !usage.was_opened();
        let is_new = !usage.existed && (usage.was_written || path.exists());
        match is_new || is_overwritten {
            true => self.digests.of(path).filter(|_| usage.was_looked_for).map(Found::MadeFile),
            false if !usage.existed => Some(Found::Nothing),
            false => Some(self.look(path, usage.was_opened(), products)),
        }
    }

    /// `made` are the files that the traced command was run for, and `hook` is its `sitecustomize.py`.
    pub fn reads(&self, trace: &Trace, made: &[PathBuf], hook: &Path) -> Result<Reads> {
        let (python, of_packages) = PythonReads::from_trace(trace, hook, self.tree.tools)?;
        let others = trace.paths.iter().filter(|(path, _)| !of_packages(path));
        let own: Vec<(PathBuf, &Usage)> = others.filter_map(|(path, it)| Some((self.own_path(path)?, it))).collect();
        let products = made.iter().map(|path| self.name_of(path)).collect();
        let has_gaps = trace.has_gaps || self.runs_a_prebuilt_program(trace);
        let mut reads = Reads { python, has_gaps, products, ..Reads::default() };
        for (path, usage) in own.iter().filter(|(path, _)| !made.contains(path)) {
            let found = self.found_by(path, usage, &reads.products);
            reads.seen.extend(found.map(|found| (self.name_of(path), found)));
        }
        let mut assumed = self.recipe.source_files()?;
        assumed.extend(if has_gaps { self.whole_tree()? } else { BTreeSet::new() });
        for path in assumed.iter().filter(|path| !made.contains(path)) {
            reads.assumed.insert(self.name_of(path), self.look(path, false, &reads.products));
        }
        Ok(reads)
    }

    /// Whether the command would find here all that it found when it made `reads`. `sources` are the recipe's files now.
    pub fn finds_the_same(&self, reads: &Reads, sources: &BTreeSet<PathBuf>) -> Result<bool> {
        let is_known = |path: &PathBuf| {
            let name = self.name_of(path);
            reads.assumed.contains_key(&name) || reads.seen.contains_key(&name) || reads.products.contains(&name)
        };
        let is_the_same = |(path, then): (PathBuf, &Found)| match (
            then,
            self.look(&path, matches!(then, Found::Listing(_)), &reads.products),
        ) {
            (Found::MadeFile(_), Found::Nothing) => true,
            (Found::MadeFile(made), Found::File(now)) => *made == now,
            (then, now) => *then == now,
        };
        if !(sources.iter().all(is_known) && reads.all(self.recipe).all(is_the_same)) {
            return Ok(false);
        }
        if reads.has_gaps && !self.whole_tree()?.iter().all(is_known) {
            return Ok(false);
        }
        reads.python.as_ref().map_or(Ok(true), |then| Ok(then.are_the_same_in(&*self.tree.tools.python()?)))
    }
}

impl Reads {
    /// The paths that the command was seen to use, as they are for `recipe`.
    pub fn seen<'a>(&'a self, recipe: &'a Recipe) -> impl Iterator<Item = (PathBuf, &'a Found)> {
        self.seen.iter().map(|(name, found)| (recipe.path_of(name), found))
    }

    /// Those, and the ones that it is assumed to use.
    pub fn all<'a>(&'a self, recipe: &'a Recipe) -> impl Iterator<Item = (PathBuf, &'a Found)> {
        self.seen.iter().chain(&self.assumed).map(|(name, found)| (recipe.path_of(name), found))
    }

    /// Those of `others` whose files it asks for.
    pub fn needs(&self, recipe: &Recipe, others: &[Recipe]) -> Vec<Recipe> {
        others.iter().filter(|other| self.uses_files_of(recipe, other)).cloned().collect()
    }

    /// Whether it asks for any file that `other` makes.
    pub fn uses_files_of(&self, recipe: &Recipe, other: &Recipe) -> bool {
        other.outputs.iter().any(|path| self.seen.contains_key(recipe.name_of(path).as_os_str()))
    }
}
