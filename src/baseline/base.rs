//! A profile as the merge base has it: its settings, the files that it builds, and its code and runtime.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::counterpart::Counterpart;
use super::revision::Revision;
use super::runtime::{self, Runtimes};
use super::{About, Finder, Found, code, differences};
use crate::build::Recipe;
use crate::display::abridged;
use crate::executable::{Executable, OtherRevision, OwnBuild};
use crate::files;
use crate::measure::{self, Side};
use crate::profile::{ModelSource, ProfileSpec};

const ONLY_WHAT_GIT_HAS: &str =
    "It runs in a checkout, which has only the files in git and the `outputs` of each `build`";

pub(super) struct Base<'a> {
    finder: &'a Finder<'a>,
    revision: &'a Revision,
    old: Counterpart,
    now: &'a ProfileSpec,
    runtimes: Runtimes,
    /// The files that were made in the checkout, by their paths in the work tree.
    made: BTreeSet<PathBuf>,
    about: About,
}

impl<'a> Base<'a> {
    pub fn new(finder: &'a Finder, revision: &'a Revision, old: Counterpart, now: &'a ProfileSpec) -> Self {
        let package = std::env::var_os("CARGO_MANIFEST_DIR").and_then(|folder| Path::new(&folder).canonicalize().ok());
        let runtimes = Runtimes::read(revision, &package.unwrap_or_else(|| finder.source.folder()), &old.folder);
        let about = About { label: revision.label.clone(), notes: old.notes.clone(), ..About::default() };
        Self { finder, revision, old, now, runtimes, made: BTreeSet::new(), about }
    }

    /// `model` is the work tree's side.
    pub fn compare_with(mut self, model: &Side) -> Result<Found> {
        if let Some(reason) = self.make_files()? {
            return Ok(Found::New(reason));
        }
        let mut baseline =
            Side { model: self.old.spec.model().clone(), setup: self.old.spec.settings.setup.clone(), ..model.clone() };
        self.locate_files(&mut baseline)?;
        self.about.differences.splice(0..0, differences::of_settings(&self.old.spec, self.now));
        self.about.differences.extend(self.runtimes.differences());

        let is_rust = baseline.model.file().is_none();
        let mut model = model.clone();
        let own_build = || self.finder.executables.own_build(self.now.settings.cargo_profile.as_deref());
        let old_profile = self.old.spec.settings.cargo_profile.clone();
        if is_rust || !self.runtimes.differences().is_empty() {
            let own = own_build().with_context(|| match self.runtimes.differences().first() {
                Some(difference) if !is_rust => format!("it needs a worker of its own, for {difference}"),
                _ => "it needs a worker of its own".to_owned(),
            })?;
            ensure!(
                self.revision.relative(&own.package).is_some(),
                "the test's package is not in this repository, so git has no earlier code"
            );
            model.executable = own.executable.clone();
            baseline.executable = match is_rust && self.has_same_code(&own, &model) {
                true if old_profile == self.now.settings.cargo_profile => own.executable.clone(),
                _ => self.old_executable(&own)?,
            };
        } else {
            baseline.executable = self.finder.executables.get(old_profile.as_deref())?;
        }
        Ok(Found::of(model, baseline, self.about))
    }

    /// Returns why there is no baseline, if the base cannot make a model that it did not commit either.
    fn make_files(&mut self) -> Result<Option<String>> {
        let present = self.finder.recipes(self.now)?;
        let declared = Recipe::for_profile(&self.old.spec, &self.old.profiles, &self.old.folder)?;
        declared.iter().try_for_each(|recipe| self.make(recipe))?;
        // The change that adds `build` for a file which git ignores has only its own to go by.
        for recipe in present.iter().filter(|_| declared.is_empty()) {
            match self.old.spec.model().file().map(files::normalised) {
                Some(model) if recipe.outputs.contains(&model) && self.revision.file(&model)?.is_none() => {
                    if self.in_checkout(recipe)?.source_files().is_err() {
                        let (model, label) = (self.revision.name_of(&model), &self.revision.label);
                        return Ok(Some(format!("{label} has neither {model} nor the sources of its `build`")));
                    }
                    self.make(recipe)?;
                }
                // If the base's code needs these files, it will say so.
                None => _ = self.make(recipe),
                Some(_) => {}
            }
        }
        present.iter().try_for_each(|recipe| self.note_changed_sources(recipe, &declared))?;
        Ok(None)
    }

    fn in_checkout(&self, recipe: &Recipe) -> Result<Recipe> {
        let checkout = self.revision.checkout()?;
        let output = |path: &PathBuf| {
            let copy = self.revision.in_checkout(path)?;
            let folder = copy.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
            ensure!(
                folder.is_some_and(|it| it.starts_with(&checkout)),
                "{} is behind a link out of the repository",
                self.revision.name_of(path)
            );
            Ok(copy)
        };
        let outputs = recipe
            .outputs
            .iter()
            .map(output)
            .collect::<Result<_>>()
            .context("its `build` would replace the work tree's file")?;
        Ok(Recipe { folder: self.revision.in_checkout(&recipe.folder)?, outputs, ..recipe.clone() })
    }

    fn make(&mut self, recipe: &Recipe) -> Result<()> {
        let moved = self.in_checkout(recipe)?;
        let mut environment = self.runtimes.old_environment(self.revision).for_a_tool();
        // A command that runs Cargo must not build into the work tree's folder.
        environment.set(
            "CARGO_TARGET_DIR",
            environment.get("CARGO_TARGET_DIR").map(|_| self.revision.entry.0.join("cargo").into()),
        );
        self.finder.builder.in_checkout(&moved, &self.revision.label, environment, self.now.settings.timeout)?;
        self.made.extend(recipe.outputs.iter().cloned());
        Ok(())
    }

    fn note_changed_sources(&mut self, recipe: &Recipe, declared: &[Recipe]) -> Result<()> {
        let is_same = |path: &PathBuf| {
            self.copy_of(path).is_ok_and(|copy| copy.is_some_and(|it| files::have_same_bytes(&it, path)))
        };
        let (sources, revision) = (recipe.source_files()?, self.revision);
        let changed = revision.changes.iter().map(|(path, _)| path).unique().filter(|path| path.is_file());
        let (listed, unlisted): (Vec<_>, Vec<_>) = changed.partition(|path| sources.contains(*path));
        let names = |paths: Vec<&PathBuf>| abridged(paths.into_iter().map(|path| revision.name_of(path)));
        let old = declared.iter().find(|old| !old.outputs.is_disjoint(&recipe.outputs));
        if !recipe.outputs.iter().all(is_same) {
            let command = old
                .filter(|old| old.command != recipe.command)
                .map(|old| format!("build: `{}` → `{}`", old.command, recipe.command));
            self.about
                .differences
                .extend(command.into_iter().chain((!listed.is_empty()).then(|| format!("sources: {}", names(listed)))));
        } else if listed.is_empty() {
            let is_like_a_source = |path: &&PathBuf| {
                path.extension().is_some() && sources.iter().any(|it| it.extension() == path.extension())
            };
            let suspects: Vec<_> = unlisted.into_iter().filter(is_like_a_source).collect();
            if !suspects.is_empty() {
                self.about.warnings.push(format!(
                    "both sides have the files of one `build`; if it reads {}, which changed, add that to `sources`",
                    names(suspects)
                ));
            }
        }
        Ok(())
    }

    fn copy_of(&self, path: &Path) -> Result<Option<PathBuf>> {
        match self.made.contains(&files::normalised(path)) {
            true => self.revision.in_checkout(path).map(Some),
            false => self.revision.file(path).with_context(|| format!("cannot read {}", self.revision.name_of(path))),
        }
    }

    /// Points `baseline` at the base's files, or at the work tree's where they hold the same.
    fn locate_files(&mut self, baseline: &mut Side) -> Result<()> {
        if let ModelSource::File(path) = &mut baseline.model {
            ensure!(
                self.revision.relative(path).is_some(),
                "its `model` is outside the repository, so git has no earlier one"
            );
            let Some(copy) = self.copy_of(path)? else {
                bail!(
                    "git does not have {}. Commit it, or have it made for both sides: \
                     build = {{ command = \"python3 export.py\", sources = [\"export.py\"] }}",
                    self.revision.name_of(path)
                )
            };
            *path = copy;
        }
        let (mut present, mut declared) =
            (self.now.settings.setup.files().into_iter(), self.old.spec.settings.setup.clone());
        for (path, as_declared) in baseline.setup.files_mut().into_iter().zip(declared.files_mut()) {
            let has_changed =
                self.revision.changes.iter().any(|(changed, _)| files::normalised(path).starts_with(changed));
            let copy = self.copy_of(path).or_else(|error| if has_changed { Err(error) } else { Ok(None) })?;
            // Git has no other version of one that it ignores, or that is not its own.
            let (copy, now) = (copy.unwrap_or_else(|| path.clone()), present.next());
            match now {
                Some(now) if files::have_same_bytes(&copy, &now) => (*path, *as_declared) = (now.clone(), now),
                _ => {
                    self.about.differences.extend(
                        (now.as_ref() == Some(&*path))
                            .then(|| format!("the contents of {}", self.revision.name_of(path))),
                    );
                    *path = copy;
                }
            }
        }
        self.old.spec.settings.setup = declared;
        Ok(())
    }

    /// Notes the files that say otherwise.
    fn has_same_code(&mut self, own: &OwnBuild, model: &Side) -> bool {
        let (revision, source) = (self.revision, self.finder.source);
        let mut reach =
            code::reach(revision, &own.reads, &source.folder().join(source.path.file_name().unwrap_or_default()));
        let differs =
            |path: &&PathBuf| !revision.in_checkout(path).is_ok_and(|copy| files::have_same_bytes(&copy, path));
        reach.in_doubt.extend(self.made.iter().filter(differs).cloned());
        for (label, paths) in [("code", &reach.compiled), ("other files", &reach.in_doubt)] {
            let names = abridged(paths.iter().map(|path| revision.name_of(path)));
            self.about.differences.extend((!paths.is_empty()).then(|| format!("{label}: {names}")));
        }
        let runs = || measure::runs_once(self.finder.launcher, model, self.now.settings.timeout).is_ok();
        reach.compiled.is_empty()
            && reach.in_doubt.is_empty()
            && (reach.to_watch.is_empty() || !code::may_open(&reach.to_watch, runs))
    }

    fn old_executable(&mut self, own: &OwnBuild) -> Result<Executable> {
        let revision = self.revision;
        let other = OtherRevision {
            label: &revision.label,
            repository: revision.root(),
            checkout: &revision.checkout()?,
            package: &revision.in_checkout(&self.runtimes.old_package)?,
            environment: self.runtimes.old_environment(revision),
            entry: &revision.entry,
        };
        self.about.warnings.extend(runtime::toolchain_warning(revision));
        self.about.if_it_fails = self.old.spec.model().file().is_none().then_some(ONLY_WHAT_GIT_HAS);
        let built =
            self.finder.executables.of_other_revision(&other, own, self.old.spec.settings.cargo_profile.as_deref());
        built.context("its test does not build")
    }
}
