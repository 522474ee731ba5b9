//! Chooses the program that runs the base: the work tree's where that is the same, and otherwise its own.

use anyhow::{Context, Result, ensure};

use super::Base;
use super::libraries::FETCHED_LIBTORCH;
use crate::build::is_source_of;
use crate::executable::{Executable, OtherRevision, OwnBuild};
use crate::launcher::{self, WorkerSpec};
use crate::prepare::code;
use crate::prepare::toolchain::ToolchainChange;

const ONLY_WHAT_GIT_HAS: &str =
    "It runs in a checkout, which has only the files in git and the `outputs` of each `build`";

impl Base<'_> {
    /// The model's and the baseline's. Where the base needs its own, Cargo builds both in one way.
    pub(super) fn executables(&mut self, model: &WorkerSpec) -> Result<(Executable, Executable)> {
        let (then, now) = (self.old.spec.settings.cargo_profile.clone(), &self.now.settings.cargo_profile);
        let is_rust = self.old.spec.model().file().is_none();
        let reason = match self.runtimes.differences().into_iter().next() {
            _ if is_rust => "its code".to_owned(),
            Some(difference) => difference,
            None if !self.resolver.backends.runs(self.old.spec.model())
                && self.resolver.backends.runs(&model.model) =>
            {
                "its model's format".to_owned()
            }
            None => {
                let mut old = self.resolver.executables.get(then.as_deref())?;
                if !self.runtimes.differences_of_loaded_libraries().is_empty() {
                    old = old.with_environment(self.runtimes.old_environment(self.revision));
                }
                return Ok((model.executable.clone(), old));
            }
        };
        let own = self.resolver.executables.own_build(now.as_deref());
        let own = own.with_context(|| format!("it needs a worker of its own, for {reason}"))?;
        ensure!(
            self.revision.relative(&own.package).is_some(),
            "the test's package is not in this repository, so git has no earlier code"
        );
        let toolchain = ToolchainChange::find(self.revision, &self.runtimes.old_package, &own.package)?;
        self.about.differences.extend(toolchain.iter().map(ToolchainChange::describe));
        let is_same = is_rust && self.has_same_code(&own, model) && then == *now && toolchain.is_none();
        let old = if is_same { own.executable.clone() } else { self.old_executable(&own, toolchain)? };
        Ok((own.executable.clone(), old))
    }

    /// Notes the files that say otherwise.
    fn has_same_code(&mut self, own: &OwnBuild, model: &WorkerSpec) -> bool {
        let revision = self.revision;
        let mut reach = code::reach(revision, &own.reads(), &self.resolver.source.full_path());
        reach.in_doubt.extend(self.built_otherwise.iter().cloned());
        for (label, paths) in [("code", &reach.compiled), ("other files", &reach.in_doubt)] {
            self.about
                .differences
                .extend((!paths.is_empty()).then(|| format!("{label}: {}", revision.names_of(paths))));
        }
        let runs = || launcher::runs_once(self.resolver.launcher, model, self.now.settings.timeout).is_ok();
        if !(reach.compiled.is_empty() && reach.in_doubt.is_empty()) {
            return false;
        }
        // Such as weights whose download has changed. If git cannot list them, the sides are not shown to be the same.
        let Ok(ignored) = revision.ignored() else { return false };
        let downloads =
            ignored.iter().filter(|it| is_source_of(revision.root(), it) && !it.ends_with(FETCHED_LIBTORCH));
        let not_built = downloads.filter(|it| !self.made.iter().any(|made| made.starts_with(it)));
        reach.to_watch.extend(not_built.filter(|it| self.check_is_for_both(it).is_err()).cloned());
        let may_open = !reach.to_watch.is_empty() && code::may_open(&reach.to_watch, runs);
        let names = revision.names_of(&reach.to_watch);
        self.about.differences.extend(may_open.then(|| format!("files that it may open: {names}")));
        !may_open
    }

    fn old_executable(&mut self, own: &OwnBuild, toolchain: Option<ToolchainChange>) -> Result<Executable> {
        let revision = self.revision;
        let mut environment = self.runtimes.old_environment(revision);
        if let Some(toolchain) = toolchain {
            toolchain
                .apply_to(&mut environment)
                .with_context(|| format!("cannot follow its {}", toolchain.describe()))?;
        }
        let other = OtherRevision {
            label: &revision.label,
            repository: revision.root(),
            checkout: &revision.checkout()?,
            package: &revision.in_checkout(&self.runtimes.old_package)?,
            environment,
            is_only_local: &|path| revision.is_only_local(path),
            has_changed: &|folder| revision.changes.iter().any(|(path, _)| path.starts_with(folder)),
            entry: &revision.entry,
        };
        self.about.if_it_fails = self.old.spec.model().file().is_none().then_some(ONLY_WHAT_GIT_HAS);
        let built =
            self.resolver.executables.of_other_revision(&other, own, self.old.spec.settings.cargo_profile.as_deref());
        built.context("cannot build its test")
    }
}
