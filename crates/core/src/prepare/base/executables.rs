//! Chooses the program that the baseline's worker runs.
//!
//! A model file can usually be run by the work tree's own program. The base needs one built from its checkout if the
//! model is Rust code that may have changed, or if the change replaces tch or something else that is compiled in. That
//! build is slow, so this first looks for proof that the code is the same.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::state::Base;
use crate::backend::python::WHEEL;
use crate::build::is_source_of;
use crate::executable::{Executable, OtherRevision, OwnBuild};
use crate::launcher::{self, WorkerSpec};
use crate::model::Sides;
use crate::prepare::changed_files::ChangedFiles;
use crate::prepare::library_paths::FETCHED_LIBTORCH;
use crate::prepare::open_watcher::may_open;
use crate::prepare::toolchain::ToolchainChange;

const ONLY_WHAT_GIT_HAS: &str =
    "It runs in a checkout, which has only the files in git and the `outputs` of each `build`";

impl Base<'_> {
    /// Returns the programs of both sides. If the base needs its own, the candidate's is built by Cargo in the same
    /// way, and may replace the one that `candidate` has.
    pub fn executables(&mut self, candidate: &WorkerSpec) -> Result<Sides<Executable>> {
        let Some(reason) = self.why_own_program(candidate) else {
            return Ok(Sides { candidate: candidate.executable.clone(), baseline: self.work_trees_program()? });
        };
        let own = self.work_tree.executables.own_build(self.new.settings.cargo_profile.as_deref());
        let own = own.with_context(|| format!("it needs a worker of its own, for {reason}"))?;
        ensure!(
            self.revision.relative(&own.package).is_some(),
            "the test's package is not in this repository, so git has no earlier code"
        );
        let toolchain = ToolchainChange::find(self.revision, &self.runtime.old_package, &own.package)?;
        self.info.differences.extend(toolchain.iter().map(ToolchainChange::describe));
        let is_same = self.is_rust_code()
            && self.has_same_code(&own, candidate)
            && self.old.spec.settings.cargo_profile == self.new.settings.cargo_profile
            && toolchain.is_none();
        let baseline = if is_same { own.executable.clone() } else { self.build_in_checkout(&own, toolchain)? };
        Ok(Sides { candidate: own.executable.clone(), baseline })
    }

    /// Whether the base's model is Rust code in the test, and not a file.
    fn is_rust_code(&self) -> bool {
        self.old.spec.model().file().is_none()
    }

    /// Returns the reason why the work tree's program may not do for the base, if there is one.
    fn why_own_program(&self, candidate: &WorkerSpec) -> Option<String> {
        // The wheel was not built from the repository, so it is the same for every revision.
        if WHEEL.get().is_some() {
            return None;
        }
        if self.is_rust_code() {
            return Some("its code".to_owned());
        }
        // A commit from before the profile may have no test to build.
        if self.old.is_borrowed {
            return None;
        }
        if let Some(difference) = self.runtime.differences_needing_a_build().into_iter().next() {
            return Some(difference);
        }
        // A change that converts the model to another format may also turn off the earlier format's feature.
        let backends = self.work_tree.backends;
        (!backends.can_run(self.old.spec.model()) && (backends.can_run(&candidate.model) || candidate.runs_python()))
            .then(|| "its model's format".to_owned())
    }

    /// Returns the work tree's program for the base's Cargo profile, set up to load the base's libraries.
    fn work_trees_program(&self) -> Result<Executable> {
        let program = self.work_tree.executables.get(self.old.spec.settings.cargo_profile.as_deref())?;
        if self.runtime.differences_of_loaded_libraries().is_empty() {
            return Ok(program);
        }
        Ok(program.with_environment(self.runtime.base_environment(self.revision)))
    }

    /// Whether no changed file can affect the test's Rust code. Those that can are added to the differences.
    fn has_same_code(&mut self, own: &OwnBuild, candidate: &WorkerSpec) -> bool {
        let mut changed = ChangedFiles::among(
            &self.revision.changes,
            self.revision.root(),
            &own.reads(),
            &self.work_tree.source.full_path(),
        );
        changed.in_doubt.extend(self.differing_outputs.iter().cloned());
        self.note_files("code", &changed.compiled);
        self.note_files("other files", &changed.in_doubt);
        if !(changed.compiled.is_empty() && changed.in_doubt.is_empty()) {
            return false;
        }
        // If git cannot list the ignored files, the sides are not shown to be the same.
        let Ok(downloads) = self.downloads_that_may_differ() else { return false };
        changed.to_watch.extend(downloads);
        let run_once = || launcher::runs_once(self.work_tree.launcher, candidate, self.new.settings.timeout).is_ok();
        if !changed.to_watch.is_empty() && may_open(&changed.to_watch, run_once) {
            self.note_files("files that it may open", &changed.to_watch);
            return false;
        }
        true
    }

    /// Adds a line to the differences, unless there are no `paths`.
    fn note_files(&mut self, label: &str, paths: &[PathBuf]) {
        if !paths.is_empty() {
            self.info.differences.push(format!("{label}: {}", self.revision.names_of(paths)));
        }
    }

    /// Returns the ignored paths whose contents the change may have chosen, such as weights with a new download script.
    fn downloads_that_may_differ(&self) -> Result<Vec<PathBuf>> {
        let may_differ = |path: &&PathBuf| {
            is_source_of(self.revision.root(), path)
                && !path.ends_with(FETCHED_LIBTORCH)
                && !self.made.iter().any(|made| made.starts_with(path))
                && self.check_can_be_shared(path).is_err()
        };
        Ok(self.revision.ignored()?.iter().filter(may_differ).cloned().collect())
    }

    /// Builds the base's own program, starting from the compiled dependencies of `own`.
    fn build_in_checkout(&mut self, own: &OwnBuild, toolchain: Option<ToolchainChange>) -> Result<Executable> {
        let revision = self.revision;
        let mut environment = self.runtime.base_environment(revision);
        if let Some(toolchain) = toolchain {
            toolchain
                .apply_to(&mut environment)
                .with_context(|| format!("cannot follow its {}", toolchain.describe()))?;
        }
        let other = OtherRevision {
            label: &revision.label,
            repository: revision.root(),
            checkout: &revision.checkout()?,
            package: &revision.in_checkout(&self.runtime.old_package)?,
            environment,
            is_only_local: &|path| revision.is_only_local(path),
            has_changed: &|folder| revision.changed_paths().any(|path| path.starts_with(folder)),
            entry: &revision.entry,
        };
        self.info.failure_hint = self.is_rust_code().then_some(ONLY_WHAT_GIT_HAS);
        let cargo_profile = self.old.spec.settings.cargo_profile.as_deref();
        self.work_tree.executables.of_other_revision(&other, own, cargo_profile).context("cannot build its test")
    }
}
