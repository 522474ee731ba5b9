//! Runs the base's `build`s in its checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Base;
use crate::build::{self, Recipe};
use crate::files;

impl Base<'_> {
    /// Returns why there is no baseline, if the base cannot make a model that it did not commit either.
    pub(super) fn make_files(&mut self) -> Result<Option<String>> {
        let present = self.finder.recipes(self.now)?;
        let declared = self.finder.recipes_among(&self.old.spec, &self.old.profiles, &self.old.folder)?;
        declared.iter().try_for_each(|recipe| self.make(recipe))?;
        // The change that adds `build` for a file which git ignores has only its own to go by.
        match self.old.spec.model().file().map(files::normalised) {
            _ if !declared.is_empty() => {}
            // If the base's code needs these files, it will say so.
            None => present.iter().for_each(|recipe| _ = self.make_by_present(recipe)),
            Some(model)
                if present.iter().any(|recipe| recipe.outputs.contains(&model))
                    && self.revision.file(&model)?.is_none() =>
            {
                present.iter().try_for_each(|recipe| self.make_by_present(recipe))?;
                if !self.made.contains(&model) {
                    let (model, label) = (self.revision.name_of(&model), &self.revision.label);
                    return Ok(Some(format!("{label} has neither {model} nor any source of its `build`")));
                }
            }
            Some(_) => {}
        }
        present.iter().try_for_each(|recipe| self.note_changed_sources(recipe, &declared))?;
        Ok(None)
    }

    /// Runs the work tree's command on those of its sources that the base has, unless the base committed its files.
    fn make_by_present(&mut self, recipe: &Recipe) -> Result<()> {
        if recipe.outputs.iter().all(|path| matches!(self.revision.file(path), Ok(None))) {
            self.lend_ignored_sources(recipe)?;
            let moved = self.in_checkout(recipe)?;
            let sources: Vec<String> =
                recipe.sources.iter().filter(|pattern| moved.matches(pattern).is_ok()).cloned().collect();
            if !sources.is_empty() {
                self.make(&Recipe { sources, ..recipe.clone() })?;
            }
        }
        Ok(())
    }

    fn place_to_write(&self, path: &Path) -> Result<PathBuf> {
        let (checkout, copy) = (self.revision.checkout()?, self.revision.in_checkout(path)?);
        let folder = copy.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
        ensure!(
            folder.is_some_and(|it| it.starts_with(checkout)),
            "{} is behind a link out of the repository",
            self.revision.name_of(path)
        );
        Ok(copy)
    }

    fn in_checkout(&self, recipe: &Recipe) -> Result<Recipe> {
        let folder = self.revision.in_checkout(&recipe.folder)?;
        let outputs = recipe.outputs.iter().map(|path| self.place_to_write(path)).collect::<Result<_>>();
        Ok(Recipe {
            folder,
            outputs: outputs.context("its `build` would replace the work tree's file")?,
            ..recipe.clone()
        })
    }

    /// Such as downloaded weights, which have a pattern to themselves. What git ignores among other sources is
    /// likelier to have been generated from them.
    fn lend_ignored_sources(&mut self, recipe: &Recipe) -> Result<()> {
        let revision = self.revision;
        let is_ignored = |path: &PathBuf| !self.made.contains(path) && revision.is_only_local(path);
        for pattern in &recipe.sources {
            let Some(paths) = recipe.matches(pattern).ok().filter(|paths| paths.iter().all(is_ignored)) else {
                continue;
            };
            let _changing = revision.checkout().and_then(|_| revision.entry.lock())?;
            for path in paths {
                build::copy(&path, &self.place_to_write(&path)?, &revision.entry.0)?;
            }
            self.about.warnings.push(format!("git ignores `{pattern}`, so both sides are built from the work tree's"));
        }
        Ok(())
    }

    fn make(&mut self, recipe: &Recipe) -> Result<()> {
        self.lend_ignored_sources(recipe)?;
        let moved = self.in_checkout(recipe)?;
        let mut environment = self.runtimes.old_environment(self.revision).for_a_tool();
        // A command that runs Cargo must not build into the work tree's folder.
        let own = self.revision.entry.0.join("cargo");
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"] {
            environment.set(name, environment.get(name).map(|_| own.clone().into()));
        }
        // From Cargo 1.91, this also parts the two where a configuration file names the folder.
        environment.set("CARGO_BUILD_BUILD_DIR", Some(own.join("{workspace-path-hash}").into()));
        self.finder.builder.in_checkout(&moved, &self.revision.label, environment, self.now.settings.timeout)?;
        self.made.extend(recipe.outputs.iter().cloned());
        Ok(())
    }

    fn note_changed_sources(&mut self, recipe: &Recipe, declared: &[Recipe]) -> Result<()> {
        let (sources, revision) = (recipe.source_files()?, self.revision);
        let changed = revision.changes.iter().map(|(path, _)| path).filter(|path| path.is_file());
        let (listed, unlisted): (Vec<_>, Vec<_>) = changed.partition(|path| sources.contains(*path));
        let old = declared.iter().find(|old| !old.outputs.is_disjoint(&recipe.outputs));
        if !recipe.outputs.iter().all(|path| self.has_same_file(path)) {
            let command = old
                .filter(|old| old.command != recipe.command)
                .map(|old| format!("build: `{}` → `{}`", old.command, recipe.command));
            self.about.differences.extend(
                command
                    .into_iter()
                    .chain((!listed.is_empty()).then(|| format!("sources: {}", revision.names_of(listed)))),
            );
        } else if listed.is_empty() {
            let is_like_a_source = |path: &&PathBuf| {
                path.extension().is_some() && sources.iter().any(|it| it.extension() == path.extension())
            };
            let suspects: Vec<_> = unlisted.into_iter().filter(is_like_a_source).collect();
            if !suspects.is_empty() {
                self.about.warnings.push(format!(
                    "both sides have the files of one `build`; if it reads {}, which changed, add that to `sources`",
                    revision.names_of(suspects)
                ));
            }
        }
        Ok(())
    }
}
