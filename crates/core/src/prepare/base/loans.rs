//! Lends the base's checkout the ignored files that its `build` asks for, for as long as that runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::build::{Built, Found, Recipe, Run, is_generated, is_source_of};
use crate::cache::Entry;
use crate::prepare::ignored_files::{cannot_reproduce, changes_that_may_choose};
use crate::prepare::revision::Revision;
use crate::util::files;
use crate::util::patterns::Glob;

/// Which of the work tree's ignored files the base may have. All paths are the work tree's.
pub struct LendingRules<'a> {
    revision: &'a Revision,
    /// Those that the work tree's builds read, and that are for both sides.
    shared: BTreeSet<PathBuf>,
    /// Those that they read and that the change may have chosen, each with the changed files that may have.
    withheld: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// Those that they made.
    products: BTreeSet<PathBuf>,
    ignored: BTreeSet<PathBuf>,
}

impl<'a> LendingRules<'a> {
    /// `builds` are the work tree's.
    pub fn new(revision: &'a Revision, builds: &[(Recipe, Built)]) -> Result<Self> {
        let products = builds.iter().flat_map(|(recipe, built)| built.record.files(recipe)).map(|(path, _)| path);
        let (shared, withheld) = Default::default();
        let ignored = revision.ignored()?.iter().cloned().collect();
        let mut rules = Self { revision, shared, withheld, products: products.collect(), ignored };
        let mut read = BTreeSet::new();
        for (recipe, built) in builds {
            let reads = &built.record.reads;
            let found: Vec<_> = if reads.has_gaps { reads.all(recipe).collect() } else { reads.seen(recipe).collect() };
            read.extend(found.into_iter().filter(|(_, it)| matches!(it, Found::File(_))).map(|(path, _)| path));
        }
        let seen = builds.iter().flat_map(|(recipe, built)| built.record.reads.seen(recipe));
        let seen: BTreeSet<PathBuf> = seen.map(|(path, _)| path).collect();
        for path in read.iter().filter(|path| rules.lends(path)).cloned().collect_vec() {
            match changes_that_may_choose(revision, &path, &|file| seen.contains(file))? {
                suspects if suspects.is_empty() => _ = rules.shared.insert(path),
                suspects => _ = rules.withheld.insert(path, suspects),
            }
        }
        Ok(rules)
    }

    pub fn lends(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.ignored.contains(it))
            && is_source_of(self.revision.root(), path)
            && !self.withheld.contains_key(path)
            && !self.products.contains(path)
    }

    /// The paths that a run at the base asked for in vain, and the folders that it listed.
    fn asked_for(&self, recipe: &Recipe, run: &Run) -> Vec<(PathBuf, bool)> {
        let asked = run.reads.seen(recipe).filter(|(_, found)| matches!(found, Found::Nothing | Found::Listing(_)));
        asked.map(|(path, found)| (path, *found != Found::Nothing)).collect()
    }

    /// What to lend before the command runs again. `recipe` is as the work tree has its paths.
    ///
    /// The first run has no loans, so that a command which downloads what is missing gets the base's own.
    pub fn wanted_by(&self, recipe: &Recipe, run: &Run) -> Result<Vec<PathBuf>> {
        let mut wanted = Vec::new();
        let mut misses_a_shared_file = run.made.is_err() || run.reads.has_gaps;
        for (path, is_listed) in self.asked_for(recipe, run) {
            misses_a_shared_file |= self.shared.iter().any(|file| leads_to(&path, is_listed, file));
            if !self.lends(&path) || is_listed {
                continue;
            }
            let is_shared_in_part = self.shared.iter().chain(self.withheld.keys()).any(|it| it.starts_with(&path));
            if path.is_file() || path.is_dir() && is_shared_in_part {
                wanted.push(path);
            } else if path.is_dir() && run.made.is_err() {
                let within: Vec<PathBuf> = Glob::within(&path, "**")?.files(is_generated).try_collect()?;
                wanted.extend(within.into_iter().filter(|file| self.lends(file)));
            }
        }
        wanted.extend(self.shared.iter().filter(|_| misses_a_shared_file).cloned());
        Ok(wanted)
    }

    /// For a run that has had all that can be lent.
    pub fn check_nothing_withheld_was_needed(&self, recipe: &Recipe, run: &Run) -> Result<()> {
        let asked = self.asked_for(recipe, run);
        let may_be_needed = |file: &PathBuf| {
            let is_made_by_the_base = self.revision.in_checkout(file).is_ok_and(|copy| copy.exists());
            let is_used = run.trace.paths.contains_key(file);
            let is_asked_for = asked.iter().any(|(path, is_listed)| leads_to(path, *is_listed, file));
            is_used || !is_made_by_the_base && (is_asked_for || run.reads.has_gaps)
        };
        match self.withheld.iter().find(|(file, _)| may_be_needed(file)) {
            Some((file, suspects)) => bail!(cannot_reproduce(self.revision, file, suspects)),
            None => Ok(()),
        }
    }

    /// A base that fails may have wanted an earlier version of a withheld file, under another name.
    pub fn explain_failure(&self, error: anyhow::Error) -> anyhow::Error {
        match self.withheld.first_key_value() {
            Some((file, suspects)) => {
                anyhow::anyhow!("{}.\n  {error:#}", cannot_reproduce(self.revision, file, suspects))
            }
            None => error,
        }
    }
}

/// Whether a command that asked for `path`, or listed it, would have gone on to `file` if that had been there.
fn leads_to(path: &Path, is_listed: bool, file: &Path) -> bool {
    if is_listed { file.parent() == Some(path) } else { file.starts_with(path) }
}

/// The copies that a checkout has. Another change may have other weights, so none outlives this.
pub struct Loans<'a> {
    revision: &'a Revision,
    /// Holds the list of them, by which the next run removes those of one that was killed.
    entry: Entry,
    copies: Vec<PathBuf>,
    _alone: fs::File,
}

impl<'a> Loans<'a> {
    const LIST: &'static str = "loans.json";

    pub fn open(revision: &'a Revision) -> Result<Self> {
        let entry = Entry(revision.entry.folder("loans", |_| Ok(()))?);
        let alone = entry.lock()?;
        let copies = files::read_cached(&entry.0.join(Self::LIST)).unwrap_or_default();
        let mut loans = Self { revision, entry, copies, _alone: alone };
        loans.take_back();
        Ok(loans)
    }

    /// Returns whether the checkout lacked any of them. A folder is made empty.
    pub fn lend(&mut self, paths: &[PathBuf]) -> Result<bool> {
        let mut missing = Vec::new();
        for path in paths.iter().unique() {
            let copy = self.revision.place_to_write(path)?;
            missing.extend((!copy.exists() && !self.copies.contains(&copy)).then_some((path, copy)));
        }
        for (_, copy) in &missing {
            self.copies.extend(copy.ancestors().take_while(|it| !it.exists()).map(Path::to_owned));
        }
        files::write_atomically(&self.entry.0.join(Self::LIST), &serde_json::to_vec(&self.copies)?)?;
        for (path, copy) in &missing {
            if path.is_dir() { fs::create_dir_all(copy)? } else { files::replace_with_copy(path, copy)? }
        }
        Ok(!missing.is_empty())
    }

    fn take_back(&mut self) {
        for copy in std::mem::take(&mut self.copies).into_iter().sorted().rev() {
            let _ = fs::remove_file(&copy).or_else(|_| fs::remove_dir(&copy));
        }
        let _ = fs::remove_file(self.entry.0.join(Self::LIST));
    }
}

impl Drop for Loans<'_> {
    fn drop(&mut self) {
        self.take_back();
    }
}
