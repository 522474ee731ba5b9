//! Runs the base's `build`s in its checkout, unless a result that is in the cache would come of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::Base;
use super::loans::{LendingRules, Loans};
use super::tools::BaseTools;
use crate::build::{Attempt, Built, Digests, Found, Lender, Recipe, Recipes, Results, Run, Tree, is_source_of};
use crate::util::files;

impl Base<'_> {
    pub(super) fn make_files(&mut self) -> Result<()> {
        let present = self.resolver.build(self.now)?;
        let declared = self.resolver.recipes_among(&self.old.spec, &self.old.profiles, &self.old.folder)?;
        let tools = BaseTools::new(self, &present);
        let made = match self.old.spec.model().file() {
            _ if !declared.needed.is_empty() => self.make(&declared, &tools, &present)?,
            // If the base's code needs these files, it will say so.
            None => self.make_by_present(&tools, &present).unwrap_or_default(),
            Some(model) if present.iter().any(|(recipe, _)| recipe.outputs.contains(&files::normalised(model))) => {
                self.make_by_present(&tools, &present).context(
                    "it has no `build`, and this change's does not work there. \
                     Set `slowdown` and `output_error` to false until `build` has been merged",
                )?
            }
            Some(_) => Vec::new(),
        };
        let packages = tools.differences()?;
        self.made = made.iter().flat_map(|recipe| recipe.outputs.clone()).collect();
        let outputs = present.iter().flat_map(|(recipe, _)| &recipe.outputs).chain(&self.made).unique();
        self.built_otherwise = outputs.filter(|path| !self.has_same_file(path)).cloned().collect();
        let differences = self.differences_of_builds(&present, &made, packages);
        self.about.differences.extend(differences);
        Ok(())
    }

    /// The change that adds `build` has only its own to go by, for the files that the base did not commit.
    fn make_by_present(&self, tools: &BaseTools, present: &[(Recipe, Built)]) -> Result<Vec<Recipe>> {
        let mut recipes = Vec::new();
        for (recipe, _) in present {
            let committed: Vec<_> = recipe.outputs.iter().map(|path| self.revision.file(path)).try_collect()?;
            recipes.extend(committed.iter().all(Option::is_none).then(|| recipe.clone()));
        }
        self.make(&Recipes { needed: recipes.clone(), all: recipes }, tools, present)
    }

    /// Returns the recipes that were made. These, like `recipes`, have the work tree's paths.
    fn make(&self, recipes: &Recipes, tools: &BaseTools, present: &[(Recipe, Built)]) -> Result<Vec<Recipe>> {
        if recipes.needed.is_empty() {
            return Ok(Vec::new());
        }
        let (checkout, rules) = (self.revision.checkout()?, LendingRules::new(self.revision, present)?);
        let lender = Lender { root: self.revision.root(), lends: &|path| rules.lends(path) };
        let tree = Tree { root: &checkout, variables: self.runtimes.old_variables(), tools, lender: Some(lender) };
        let moved = Recipes {
            needed: recipes.needed.iter().map(|recipe| self.in_checkout(recipe)).try_collect()?,
            all: recipes.all.iter().filter_map(|recipe| self.in_checkout(recipe).ok()).collect(),
        };
        let made = self.resolver.builder.make(&moved, &|recipe, unmade| self.attempt(recipe, unmade, &tree, &rules))?;
        made.iter()
            .try_for_each(|(recipe, built)| tools.check_python_of(&self.in_work_tree(recipe), &built.record.reads))?;
        Ok(made.iter().map(|(recipe, _)| self.in_work_tree(recipe)).collect())
    }

    fn attempt(&self, recipe: &Recipe, unmade: &[Recipe], tree: &Tree, rules: &LendingRules) -> Result<Attempt> {
        let mut loans = Loans::open(self.revision)?;
        recipe.create_output_folders()?;
        let results = Results::open(self.resolver.cache, recipe, tree)?;
        let needed = results.known_to_need(unmade);
        if !needed.is_empty() {
            return Ok(Attempt::Needs(needed));
        }
        let (place, unmoved) = (format!(" at {}", self.revision.label), self.in_work_tree(recipe));
        let record = match results.find()? {
            Some(record) => record,
            // Each run may show another ignored file to lend.
            None => loop {
                let run = self.resolver.builder.run(recipe, tree, &place, self.now.settings.timeout)?;
                let needed = run.reads.needs(recipe, unmade);
                if !needed.is_empty() {
                    return Ok(Attempt::Needs(needed));
                }
                if !loans.lend(&rules.wanted_by(&unmoved, &run)?)? {
                    rules.check_nothing_withheld_was_needed(&unmoved, &run)?;
                    self.refuse_the_work_trees_files(&run)?;
                    break results.add(run.reads, &run.made.map_err(|error| rules.explain_failure(error))?)?;
                }
            },
        };
        // An output may be a link to a file that was only lent.
        recipe.outputs.iter().filter(|path| path.is_symlink()).for_each(|link| _ = std::fs::remove_file(link));
        results.restore(&record, &Digests::default())?;
        Ok(Attempt::Made(Built { record: Rc::new(record), warning: None }))
    }

    /// An absolute path leads there, as does a package that was installed from the work tree in an unusual way.
    fn refuse_the_work_trees_files(&self, run: &Run) -> Result<()> {
        // A checkout lies within the work tree, where a tool that looks in every folder above for its settings ends up.
        let checkout = self.revision.checkout()?;
        let follows_its_own = |path: &Path| {
            checkout.starts_with(path.with_file_name(""))
                && self.revision.in_checkout(path).is_ok_and(|own| own.is_file() && run.trace.paths.contains_key(&own))
        };
        let mut used = run.trace.paths.keys().filter(|path| self.revision.has_changed(path) && path.is_file());
        match used.find(|path| is_source_of(self.revision.root(), path) && !follows_its_own(path)) {
            Some(path) => bail!(
                "its `build` used the work tree's {}, which has changed; have the command find it by a relative path",
                self.revision.name_of(path)
            ),
            None => Ok(()),
        }
    }

    fn in_checkout(&self, recipe: &Recipe) -> Result<Recipe> {
        let folder = self.revision.in_checkout(&recipe.folder)?;
        let outputs = recipe.outputs.iter().map(|path| self.revision.place_to_write(path)).collect::<Result<_>>();
        Ok(Recipe {
            folder,
            outputs: outputs.context("its `build` would replace the work tree's file")?,
            ..recipe.clone()
        })
    }

    /// The reverse of `in_checkout`.
    fn in_work_tree(&self, recipe: &Recipe) -> Recipe {
        let back = |path: &PathBuf| self.revision.in_work_tree(path);
        Recipe { folder: back(&recipe.folder), outputs: recipe.outputs.iter().map(back).collect(), ..recipe.clone() }
    }

    /// Why the two sides' files differ, if they do.
    fn differences_of_builds(&self, present: &[(Recipe, Built)], old: &[Recipe], packages: Vec<String>) -> Vec<String> {
        let differing =
            present.iter().filter(|(recipe, _)| self.built_otherwise.iter().any(|it| recipe.outputs.contains(it)));
        let mut differences = Vec::new();
        for (recipe, built) in differing {
            let old = old.iter().find(|old| !old.outputs.is_disjoint(&recipe.outputs));
            let command = old.filter(|old| old.command != recipe.command);
            differences.extend(command.map(|old| format!("build: `{}` → `{}`", old.command, recipe.command)));
            let read = built.record.reads.all(recipe).filter(|(_, found)| !matches!(found, Found::Listing(_)));
            let read: BTreeSet<PathBuf> = read.map(|(path, _)| path).collect();
            let changed =
                self.revision.changes.iter().map(|(path, _)| path).filter(|it| read.contains(*it)).collect_vec();
            differences.extend((!changed.is_empty()).then(|| format!("sources: {}", self.revision.names_of(changed))));
            differences.extend(packages.iter().cloned());
        }
        differences
    }
}
