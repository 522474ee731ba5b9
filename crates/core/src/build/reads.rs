//! The record of everything that one run of a `build` command read.
//!
//! It is cached with the command's outputs, which are then valid for any tree in which all of that is the same. Paths
//! are kept relative to the recipe's folder, so that the record applies to the work tree and to a checkout alike.
//! `inspector.rs` makes these records and checks them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::python_reads::PythonReads;
use super::recipe::Recipe;
use crate::backend::python::ImportStep;

/// What the command found at a path. The cache stores these variants by position, so their order is fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PathState {
    Missing,
    /// It found a file with this digest.
    File(String),
    /// It found nothing and made a file with this digest, as a download does. Finding that file would come to the same.
    CreatedFile(String),
    /// It found a folder, and did not list it.
    Folder,
    /// It listed a folder, which had these names.
    Listing(BTreeSet<OsString>),
}

/// Everything that a command's outputs depend on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reads {
    /// The paths of the repository that the command was seen to use.
    pub(super) seen: BTreeMap<OsString, PathState>,
    /// The paths that the recipe's `sources` name, and those that a trace with gaps cannot rule out.
    pub(super) assumed: BTreeMap<OsString, PathState>,
    /// The files that the command made. A folder's listing leaves these out.
    pub(super) products: BTreeSet<OsString>,
    /// The packages that the command used, if it ran Python.
    pub python: Option<PythonReads>,
    /// Whether the command may have read files that the trace does not show.
    pub has_gaps: bool,
    /// What the model imported, if the command was a trial.
    pub imports: Vec<ImportStep>,
    /// For a run in a checkout, the files of the work tree that it reached all the same, relative to that tree's root.
    /// It is `None` for a run in the work tree, where an absolute path cannot be told from a relative one.
    pub of_the_work_tree: Option<Vec<OsString>>,
}

impl Reads {
    /// Returns the paths that the command was seen to use, in the tree that `recipe` belongs to.
    pub fn seen<'a>(&'a self, recipe: &'a Recipe) -> impl Iterator<Item = (PathBuf, &'a PathState)> {
        self.seen.iter().map(|(name, state)| (recipe.path_of(name), state))
    }

    /// Returns the paths that the command was seen to use, and then those that it is assumed to use.
    pub fn all<'a>(&'a self, recipe: &'a Recipe) -> impl Iterator<Item = (PathBuf, &'a PathState)> {
        self.seen.iter().chain(&self.assumed).map(|(name, state)| (recipe.path_of(name), state))
    }

    /// Returns those of the recipes `others` whose files the command of `recipe` asked for.
    pub fn needs(&self, recipe: &Recipe, others: &[Recipe]) -> Vec<Recipe> {
        others.iter().filter(|other| self.uses_files_of(recipe, other)).cloned().collect()
    }

    /// Whether the command of `recipe` asked for any file that `other` makes.
    pub fn uses_files_of(&self, recipe: &Recipe, other: &Recipe) -> bool {
        other.outputs.iter().any(|path| self.seen.contains_key(recipe.name_of(path).as_os_str()))
    }
}
