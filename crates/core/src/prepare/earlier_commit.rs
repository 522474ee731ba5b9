//! An earlier commit that profiles are compared with, together with what has been read from it for all of them to share.
//!
//! It is the merge base for a `slowdown`, the last release for a `drift`, and any commit of the range for a bisection.
//! All three are prepared in the same way, by the steps in `base/`.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::base::{PreparedBase, prepare_base};
use super::base_profile::{self, BaseProfile, BaseProfileFile, Search};
use super::candidate::WorkTree;
use super::revision::Revision;
use super::runtime_change::RuntimeChange;
use crate::launcher::WorkerSpec;
use crate::profile::ProfileSpec;
use crate::util::memo::Memo;

pub struct EarlierCommit {
    pub revision: Revision,
    profile_files: Memo<(), Rc<Vec<BaseProfileFile>>>,
    /// These are kept by the folder that the profile file had at this commit.
    runtime_changes: Memo<PathBuf, Rc<RuntimeChange>>,
}

impl EarlierCommit {
    pub fn new(revision: Revision) -> Self {
        Self { revision, profile_files: Memo::default(), runtime_changes: Memo::default() }
    }

    /// Has `look` search this commit's profile files.
    pub fn search<T>(&self, work_tree: &WorkTree, look: impl FnOnce(&Search) -> Result<T>) -> Result<T> {
        let revision = &self.revision;
        let WorkTree { source, machine, .. } = *work_tree;
        let files = self
            .profile_files
            .get((), || base_profile::files_to_search(revision, &source.full_path()).map(Rc::new))
            .with_context(|| format!("cannot read the profiles at {}", revision.label))?;
        look(&Search { revision, source, machine, files: &files })
    }

    /// Prepares `old`, which is this commit's version of the work tree's profile `new`. `candidate` is that profile,
    /// ready to start.
    pub fn prepare(
        &self,
        work_tree: &WorkTree,
        old: BaseProfile,
        new: &ProfileSpec,
        candidate: &WorkerSpec,
    ) -> Result<PreparedBase> {
        let read = || RuntimeChange::read(&self.revision, &work_tree.package(), &old.folder).map(Rc::new);
        let runtime = self.runtime_changes.get(old.folder.clone(), read)?;
        prepare_base(work_tree, &self.revision, &runtime, old, new, candidate)
    }
}
