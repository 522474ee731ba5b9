//! What the steps that prepare one git baseline work with, and what they have found so far.
//!
//! `compare.rs` makes a [`Base`] and calls the steps, which the other files of this folder add to it as methods.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::prepare::base_profile::BaseProfile;
use crate::prepare::candidate::WorkTree;
use crate::prepare::resolved::BaselineInfo;
use crate::prepare::revision::Revision;
use crate::prepare::runtime_change::RuntimeChange;
use crate::profile::ProfileSpec;
use crate::python::Python;
use crate::util::files;

/// One profile at the base, while it is being prepared. All the paths here are those of the work tree.
pub struct Base<'a> {
    pub work_tree: &'a WorkTree<'a>,
    pub revision: &'a Revision,
    pub runtime: &'a RuntimeChange,
    /// The profile as the base has it.
    pub old: BaseProfile,
    /// The profile as the work tree has it.
    pub new: &'a ProfileSpec,
    /// The files that `build` commands have made in the checkout.
    pub made: BTreeSet<PathBuf>,
    /// The outputs of either side's builds that the other side has with different bytes, or not at all.
    pub differing_outputs: Vec<PathBuf>,
    /// The id of the trial run, if the base's model is in Python.
    pub trial_id: Option<String>,
    /// The base's Python, if it has an environment of its own.
    pub own_python: Option<Rc<Python>>,
    /// The differences and warnings that have been found so far.
    pub info: BaselineInfo,
}

impl Base<'_> {
    /// Returns the path of the base's version of a file, whether it was built or is in git. Returns `None` if it has
    /// none.
    pub fn copy_of(&self, path: &Path) -> Result<Option<PathBuf>> {
        match self.made.contains(&files::normalised(path)) {
            true => self.revision.in_checkout(path).map(Some),
            false => self.revision.file(path).with_context(|| format!("cannot read {}", self.revision.name_of(path))),
        }
    }
}
