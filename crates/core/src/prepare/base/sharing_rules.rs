//! Decides which of the work tree's ignored files, such as downloaded weights, the base's `build` may use.
//!
//! A checkout has only what is in git, so the command may fail there for lack of such a file. It is then given a copy
//! and run again. A file that the change may have chosen is withheld, and if the base needs one of those, the
//! comparison is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::build::{FinishedBuild, PathState, Recipe, TracedRun, is_generated, is_source_of};
use crate::prepare::ignored_files::{cannot_reproduce, changes_that_may_choose};
use crate::prepare::revision::Revision;
use crate::util::patterns::Glob;

/// The work tree's ignored files, sorted by whether the base may have them. All paths are the work tree's.
pub struct SharingRules<'a> {
    revision: &'a Revision,
    /// Every path that git ignores. A folder stands for all that is in it.
    ignored: BTreeSet<PathBuf>,
    /// The files that the candidate's builds made. The base must make its own.
    products: BTreeSet<PathBuf>,
    /// The ignored files that the candidate's builds read, and that both sides may use.
    shared: BTreeSet<PathBuf>,
    /// The ignored files that they read and that the change may have chosen, each with the changed files suspected.
    withheld: BTreeMap<PathBuf, Vec<PathBuf>>,
}

/// Something that a run at the base asked for, and of which the checkout may lack all or part.
enum Lookup {
    /// It looked for this path in vain.
    Missing(PathBuf),
    /// It listed this folder.
    Listing(PathBuf),
}

impl Lookup {
    /// Returns the lookups of one run. `recipe` has the work tree's paths.
    fn all_in(run: &TracedRun, recipe: &Recipe) -> Vec<Self> {
        let lookup = |(path, state): (PathBuf, &PathState)| match state {
            PathState::Missing => Some(Self::Missing(path)),
            PathState::Listing(_) => Some(Self::Listing(path)),
            _ => None,
        };
        run.reads.seen(recipe).filter_map(lookup).collect()
    }

    /// Whether the command would have gone on to `file` if that had been there.
    fn leads_to(&self, file: &Path) -> bool {
        match self {
            Self::Missing(path) => file.starts_with(path),
            Self::Listing(folder) => file.parent() == Some(folder),
        }
    }
}

impl<'a> SharingRules<'a> {
    /// Sorts the ignored files that the candidate's builds read.
    pub fn new(revision: &'a Revision, candidate_builds: &[FinishedBuild]) -> Result<Self> {
        let mut products = BTreeSet::new();
        let mut seen = BTreeSet::new();
        let mut files_read = BTreeSet::new();
        for FinishedBuild { recipe, result, .. } in candidate_builds {
            let reads = &result.reads;
            products.extend(result.files(recipe).map(|(path, _)| path));
            seen.extend(reads.seen(recipe).map(|(path, _)| path));
            let used: Vec<_> = if reads.has_gaps { reads.all(recipe).collect() } else { reads.seen(recipe).collect() };
            files_read.extend(
                used.into_iter().filter(|(_, state)| matches!(state, PathState::File(_))).map(|(path, _)| path),
            );
        }
        let ignored = revision.ignored()?.iter().cloned().collect();
        let mut rules = Self { revision, ignored, products, shared: BTreeSet::new(), withheld: BTreeMap::new() };
        files_read.retain(|path| rules.may_share(path));
        for path in files_read {
            let suspects = changes_that_may_choose(revision, &path, &|file| seen.contains(file))?;
            if suspects.is_empty() {
                rules.shared.insert(path);
            } else {
                rules.withheld.insert(path, suspects);
            }
        }
        Ok(rules)
    }

    /// Whether the base may use the work tree's `path`.
    pub fn may_share(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.ignored.contains(above))
            && is_source_of(self.revision.root(), path)
            && !self.withheld.contains_key(path)
            && !self.products.contains(path)
    }

    /// Returns the paths to copy into the checkout before the command runs again. `recipe` has the work tree's paths.
    ///
    /// The first run gets no copies, so that a command which downloads what is missing gets the base's own files.
    pub fn files_to_copy(&self, recipe: &Recipe, run: &TracedRun) -> Result<Vec<PathBuf>> {
        let mut wanted = Vec::new();
        let mut may_miss_a_shared_file = run.made.is_err() || run.reads.has_gaps;
        for lookup in Lookup::all_in(run, recipe) {
            may_miss_a_shared_file |= self.shared.iter().any(|file| lookup.leads_to(file));
            let Lookup::Missing(path) = lookup else { continue };
            if !self.may_share(&path) {
                continue;
            }
            let holds_a_file_read = self.shared.iter().chain(self.withheld.keys()).any(|file| file.starts_with(&path));
            if path.is_file() || path.is_dir() && holds_a_file_read {
                wanted.push(path);
            } else if path.is_dir() && run.made.is_err() {
                // The candidate's builds read nothing in this folder, so nothing tells which of its files are needed.
                let within: Vec<PathBuf> = Glob::within(&path, "**")?.files(is_generated).try_collect()?;
                wanted.extend(within.into_iter().filter(|file| self.may_share(file)));
            }
        }
        if may_miss_a_shared_file {
            wanted.extend(self.shared.iter().cloned());
        }
        Ok(wanted)
    }

    /// Fails if a run, which has been given all that can be shared, used or may have missed a withheld file.
    pub fn check_nothing_withheld_was_needed(&self, recipe: &Recipe, run: &TracedRun) -> Result<()> {
        let lookups = Lookup::all_in(run, recipe);
        let may_be_needed = |file: &PathBuf| {
            let is_made_by_the_base = self.revision.in_checkout(file).is_ok_and(|copy| copy.exists());
            let is_used = run.trace.paths.contains_key(file);
            let is_asked_for = lookups.iter().any(|lookup| lookup.leads_to(file));
            is_used || !is_made_by_the_base && (is_asked_for || run.reads.has_gaps)
        };
        match self.withheld.iter().find(|(file, _)| may_be_needed(file)) {
            Some((file, suspects)) => bail!(cannot_reproduce(self.revision, file, suspects)),
            None => Ok(()),
        }
    }

    /// Adds the first withheld file to the error of a failed run, which may have wanted an earlier version of that file
    /// under another name.
    pub fn explain_failure(&self, error: anyhow::Error) -> anyhow::Error {
        match self.withheld.first_key_value() {
            Some((file, suspects)) => {
                anyhow::anyhow!("{}.\n  {error:#}", cannot_reproduce(self.revision, file, suspects))
            }
            None => error,
        }
    }
}
