//! Makes the base's model files, by running its `build` commands in its checkout.
//!
//! A command is not run if the cache has a result that it would give, which is the candidate's own when the change has
//! touched nothing that it reads. If the two sides' files come out different, this notes why: the command, its sources
//! or its Python packages.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::build_tools::BaseTools;
use super::sharing_rules::SharingRules;
use super::state::Base;
use super::temporary_copies::TemporaryCopies;
use crate::build::{
    Attempt, BuildResult, Digests, FinishedBuild, PathState, Recipe, Recipes, ResultCache, SharedFiles, SourceTree,
    TracedRun, is_source_of,
};
use crate::formats;
use crate::util::files;

impl Base<'_> {
    /// Makes the files that the base's profile needs, and notes how they differ from the candidate's.
    pub fn make_files(&mut self) -> Result<()> {
        let candidate_builds = self.work_tree.build(self.new)?;
        let tools = BaseTools::new(self, &candidate_builds);
        let made = self.make_needed(&tools, &candidate_builds)?;
        let package_differences = tools.differences()?;

        self.own_python = tools.own_python()?;
        self.made = made.iter().flat_map(|recipe| recipe.outputs.clone()).collect();
        let outputs = candidate_builds.iter().flat_map(|build| &build.recipe.outputs).chain(&self.made).unique();
        self.differing_outputs = outputs.filter(|path| !self.has_same_file(path)).cloned().collect();
        for build in &candidate_builds {
            if self.differing_outputs.iter().any(|path| build.recipe.outputs.contains(path)) {
                let differences = self.changes_to_build(build, &made);
                self.info.differences.extend(differences.into_iter().chain(package_differences.clone()));
            }
        }
        Ok(())
    }

    /// Whether the base has the bytes that the work tree has at `path`.
    fn has_same_file(&self, path: &Path) -> bool {
        self.copy_of(path).is_ok_and(|copy| copy.is_some_and(|copy| formats::are_same_files(&copy, path)))
    }

    /// Makes the base's own recipes, or the candidate's if it has none and needs their files. Returns those that it
    /// made.
    fn make_needed(&self, tools: &BaseTools, candidate_builds: &[FinishedBuild]) -> Result<Vec<Recipe>> {
        let own = self.work_tree.recipes_among(&self.old.spec, &self.old.profiles, &self.old.folder)?;
        if !own.needed.is_empty() {
            return self.make(&own, tools, candidate_builds);
        }
        let is_built_now =
            |path: &Path| candidate_builds.iter().any(|build| build.recipe.outputs.contains(&files::normalised(path)));
        match self.old.spec.model().file() {
            // Code may not need these files. If it does and they cannot be made, its worker will say so.
            None => Ok(self.make_by_candidates_recipes(tools, candidate_builds).unwrap_or_default()),
            Some(model) if is_built_now(model) => self.make_by_candidates_recipes(tools, candidate_builds).context(
                "it has no `build`, and this change's does not work there. \
                 Set `slowdown` and `output_error` to false until `build` has been merged",
            ),
            Some(_) => Ok(Vec::new()),
        }
    }

    /// Runs the candidate's commands at the base, for the files that the base did not commit. This serves the change
    /// that first adds `build`.
    fn make_by_candidates_recipes(&self, tools: &BaseTools, candidate_builds: &[FinishedBuild]) -> Result<Vec<Recipe>> {
        let mut recipes = Vec::new();
        for FinishedBuild { recipe, .. } in candidate_builds {
            let committed: Vec<_> = recipe.outputs.iter().map(|path| self.revision.file(path)).try_collect()?;
            if committed.iter().all(Option::is_none) {
                recipes.push(recipe.clone());
            }
        }
        self.make(&Recipes { needed: recipes.clone(), all: recipes }, tools, candidate_builds)
    }

    /// Makes `recipes` in the checkout, and returns those that were made. Both have the work tree's paths.
    fn make(&self, recipes: &Recipes, tools: &BaseTools, candidate_builds: &[FinishedBuild]) -> Result<Vec<Recipe>> {
        let builds = self.make_in_checkout(recipes, tools, candidate_builds)?;
        Ok(builds.iter().map(|build| self.in_work_tree(&build.recipe)).collect())
    }

    /// Does the same as `make`, but returns the builds, which have the checkout's paths.
    pub fn make_in_checkout(
        &self,
        recipes: &Recipes,
        tools: &BaseTools,
        candidate_builds: &[FinishedBuild],
    ) -> Result<Vec<FinishedBuild>> {
        if recipes.needed.is_empty() {
            return Ok(Vec::new());
        }
        let checkout = self.revision.checkout()?;
        let rules = SharingRules::new(self.revision, candidate_builds)?;
        let tree = SourceTree {
            root: &checkout,
            variables_digest: self.runtime.base_variables_digest(),
            tools,
            shared: Some(SharedFiles { work_tree: self.revision.root(), may_share: &|path| rules.may_share(path) }),
        };
        let in_checkout = Recipes {
            needed: recipes.needed.iter().map(|recipe| self.in_checkout(recipe)).try_collect()?,
            all: recipes.all.iter().filter_map(|recipe| self.in_checkout(recipe).ok()).collect(),
        };
        let attempt =
            |recipe: &Recipe, unmade: &[Recipe]| self.attempt(recipe, unmade, &tree, &rules, candidate_builds);
        let builds = self.work_tree.builder.make(&in_checkout, &attempt)?;
        for build in &builds {
            tools.check_python_of(&self.in_work_tree(&build.recipe), &build.result.reads)?;
        }
        Ok(builds)
    }

    /// Tries to make one recipe, whose paths are the checkout's. `unmade` are the others that have not been made yet.
    fn attempt(
        &self,
        recipe: &Recipe,
        unmade: &[Recipe],
        tree: &SourceTree,
        rules: &SharingRules,
        candidate_builds: &[FinishedBuild],
    ) -> Result<Attempt> {
        let mut copies = TemporaryCopies::open(self.revision)?;
        recipe.create_output_folders()?;
        let cached = ResultCache::open(self.work_tree.cache, recipe, tree)?;
        let needed = cached.known_to_need(unmade);
        if !needed.is_empty() {
            return Ok(Attempt::Needs(needed));
        }
        let place = format!(" at {}", self.revision.label);
        let in_work_tree = self.in_work_tree(recipe);
        let result = match self.cached_result(recipe, &cached, candidate_builds)? {
            Some(result) => result,
            // The command runs again for as long as it asks for more of the ignored files that it may have.
            None => loop {
                let mut run = self.work_tree.builder.run(recipe, tree, &place, self.new.settings.timeout)?;
                let needed = run.reads.needs(recipe, unmade);
                if !needed.is_empty() {
                    return Ok(Attempt::Needs(needed));
                }
                let has_more_files = copies.add(&rules.files_to_copy(&in_work_tree, &run)?)?;
                if !has_more_files {
                    rules.check_nothing_withheld_was_needed(&in_work_tree, &run)?;
                    let reached = self.work_trees_files_in(&run)?;
                    self.refuse_changed_files(recipe, &reached)?;
                    run.reads.of_the_work_tree = Some(reached);
                    break cached.add(run.reads, &run.made.map_err(|error| rules.explain_failure(error))?)?;
                }
            },
        };
        // An output may be a link to one of the temporary copies, so it is replaced with the file itself.
        recipe.outputs.iter().filter(|path| path.is_symlink()).for_each(|link| _ = std::fs::remove_file(link));
        cached.restore(&result, &Digests::default())?;
        Ok(Attempt::Made(FinishedBuild { recipe: recipe.clone(), result: Rc::new(result), warning: None }))
    }

    /// Returns a result that the checkout can use in place of running a recipe.
    ///
    /// A Python model will read its files again when it is measured. So unless its trial is the candidate's own, that
    /// must have shown that it keeps to the checkout.
    fn cached_result(
        &self,
        recipe: &Recipe,
        cached: &ResultCache,
        candidate_builds: &[FinishedBuild],
    ) -> Result<Option<BuildResult>> {
        if recipe.trial.is_none() {
            return cached.find();
        }
        let is_the_candidates = |result: &BuildResult| candidate_builds.iter().any(|it| it.result.id == result.id);
        let keeps_to_the_checkout = |result: &BuildResult| {
            let reached = result.reads.of_the_work_tree.as_ref();
            reached.is_some_and(|reached| self.refuse_changed_files(recipe, reached).is_ok())
        };
        match cached.find_among(is_the_candidates)? {
            None => cached.find_among(keeps_to_the_checkout),
            same => Ok(same),
        }
    }

    /// Returns the files of the work tree that a run in the checkout used, relative to the root. An absolute path can
    /// lead there, and so can a package that was installed from the work tree in an unusual way.
    fn work_trees_files_in(&self, run: &TracedRun) -> Result<Vec<OsString>> {
        // A tool that looks for its settings in every folder above the checkout reaches the work tree's too. That is
        // harmless if it also found the checkout's own file of that name, which is nearer.
        let (root, checkout) = (self.revision.root(), self.revision.checkout()?);
        let is_hidden_by_own_copy = |path: &Path| {
            checkout.starts_with(path.with_file_name(""))
                && self.revision.in_checkout(path).is_ok_and(|own| own.is_file() && run.trace.paths.contains_key(&own))
        };
        let used = run.trace.paths.keys().filter(|path| is_source_of(root, path) && path.is_file());
        let used = used.filter(|path| !is_hidden_by_own_copy(path));
        Ok(used.filter_map(|path| Some(path.strip_prefix(root).ok()?.into())).collect())
    }

    /// Fails if any of those files has changed, since the change would then be on both sides.
    fn refuse_changed_files(&self, recipe: &Recipe, reached: &[OsString]) -> Result<()> {
        let mut paths = reached.iter().map(|name| self.revision.root().join(name));
        let Some(changed) = paths.find(|path| self.revision.has_changed(path)) else { return Ok(()) };
        let (subject, reader) = if recipe.trial.is_some() { ("model", "its code") } else { ("`build`", "the command") };
        let name = self.revision.name_of(&changed);
        bail!("its {subject} used the work tree's {name}, which has changed; have {reader} find it by a relative path")
    }

    /// Returns a recipe with the checkout's paths in place of the work tree's.
    fn in_checkout(&self, recipe: &Recipe) -> Result<Recipe> {
        let folder = self.revision.in_checkout(&recipe.folder)?;
        let outputs = recipe.outputs.iter().map(|path| self.revision.place_to_write(path)).collect::<Result<_>>();
        let outputs = outputs.context("its `build` would replace the work tree's file")?;
        Ok(Recipe { folder, outputs, ..recipe.clone() })
    }

    /// Returns a recipe with the work tree's paths in place of the checkout's.
    fn in_work_tree(&self, recipe: &Recipe) -> Recipe {
        let back = |path: &PathBuf| self.revision.in_work_tree(path);
        Recipe { folder: back(&recipe.folder), outputs: recipe.outputs.iter().map(back).collect(), ..recipe.clone() }
    }

    /// Describes the changes to the command and the sources of one of the candidate's builds.
    pub fn changes_to_build(&self, build: &FinishedBuild, base_recipes: &[Recipe]) -> Vec<String> {
        let recipe = &build.recipe;
        let mut differences = Vec::new();
        let old = base_recipes.iter().find(|old| !old.outputs.is_disjoint(&recipe.outputs));
        if let Some(old) = old.filter(|old| old.command != recipe.command) {
            differences.push(format!("build: `{}` → `{}`", old.command, recipe.command));
        }
        let read = build.result.reads.all(recipe).filter(|(_, state)| !matches!(state, PathState::Listing(_)));
        let read: BTreeSet<PathBuf> = read.map(|(path, _)| path).collect();
        let changed = self.revision.changed_paths().filter(|path| read.contains(*path)).collect_vec();
        if !changed.is_empty() {
            differences.push(format!("sources: {}", self.revision.names_of(changed)));
        }
        differences
    }
}
