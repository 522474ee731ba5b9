//! Brings a recipe's files up to date in the work tree, which is the candidate's side of a `build`.
//!
//! The files come from the cache if it has a result that suits, and otherwise the command is run. A file that the user
//! made or edited is never replaced: it is measured with a warning, or the build fails and says what to move.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::builder::{Attempt, Builder, FinishedBuild};
use super::ownership::{SetAside, Stamp};
use super::recipe::{Recipe, Recipes};
use super::result_cache::{BuildResult, ResultCache};
use super::source_tree::{BuildTools, Digests, SourceTree};
use crate::executable::Environment;
use crate::python::Python;
use crate::util::display::abridged;
use crate::util::files;
use crate::util::git::Git;

/// The variables and the Python that the user's shell has in `folder`.
struct ShellTools<'a> {
    builder: &'a Builder<'a>,
    folder: &'a Path,
}

impl BuildTools for ShellTools<'_> {
    fn environment(&self) -> Result<Environment> {
        Ok(Environment::of_the_shell())
    }

    fn python(&self) -> Result<Rc<Python>> {
        let describe = || Python::on_the_path(&self.environment()?, self.folder).map(Rc::new);
        self.builder.pythons.get(self.folder.to_owned(), describe)
    }

    fn forget_python(&self) {
        self.builder.pythons.forget();
    }
}

/// Lists paths for a message.
fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    abridged(paths.into_iter().map(|path| files::shortened(path).display().to_string()))
}

fn refuse_committed_outputs(recipe: &Recipe) -> Result<()> {
    let Some(path) = recipe.outputs.iter().find(|path| Git(recipe.folder.clone()).tracks(path)) else { return Ok(()) };
    let name = names([path]);
    bail!(
        "{name} is in git, and its `build` would replace it. To gate the committed file, remove `build`. \
         To gate what the command makes, run `git rm {name}` and have git ignore it"
    )
}

/// Returns the user's files that differ from what a result has at their paths.
fn in_the_way(recipe: &Recipe, result: &BuildResult, stamp: &Stamp, present: &Digests) -> Vec<PathBuf> {
    let differing = result.files(recipe).filter(|(path, digest)| present.of(path).as_ref() != Some(*digest));
    differing.map(|(path, _)| path).filter(|path| stamp.is_the_users(path, present)).collect()
}

/// Whether the user deleted a built file, which asks for it to be made again. In CI a missing file only means that the
/// checkout is fresh.
fn was_deleted(recipe: &Recipe, stamp: &Stamp) -> bool {
    let is_gone = |output: &PathBuf| stamp.paths().contains(output) && output.symlink_metadata().is_err();
    recipe.outputs.iter().any(is_gone) && std::env::var_os("CI").is_none_or(|value| value.is_empty())
}

impl Builder<'_> {
    /// Describes the Python that the user's shell runs in `folder`.
    pub fn python(&self, folder: &Path) -> Result<Rc<Python>> {
        ShellTools { builder: self, folder }.python()
    }

    /// Makes `recipes` in the work tree. `variables_digest` is the field of that name in `SourceTree`.
    pub fn in_work_tree(
        &self,
        recipes: &Recipes,
        variables_digest: String,
        timeout: Duration,
    ) -> Result<Vec<FinishedBuild>> {
        let Some(folder) = recipes.needed.first().map(|recipe| &recipe.folder) else { return Ok(Vec::new()) };
        let root = Git::at_root_of(folder).map_or_else(|_| folder.clone(), |git| git.folder().to_owned());
        let tools = ShellTools { builder: self, folder };
        let tree = SourceTree { root: &root, variables_digest, tools: &tools, shared: None };
        self.make(recipes, &|recipe, unmade| self.attempt_in_work_tree(recipe, unmade, &tree, timeout))
    }

    /// Tries to make one recipe. `unmade` are the other recipes, whose files may be out of date.
    fn attempt_in_work_tree(
        &self,
        recipe: &Recipe,
        unmade: &[Recipe],
        tree: &SourceTree,
        timeout: Duration,
    ) -> Result<Attempt> {
        refuse_committed_outputs(recipe)?;
        recipe.sources.iter().try_for_each(|pattern| recipe.check_matches_something(pattern))?;
        recipe.create_output_folders()?;
        let stamp_entry = self.cache.entry("stamp", format!("{:?}", recipe.outputs.first()).as_bytes())?;
        let _lock = stamp_entry.lock()?;
        let stamp_path = stamp_entry.path.join("stamp.json");
        let stamp = Stamp::read(&stamp_path);
        recover_the_users_files(recipe, &stamp)?;

        let cached = ResultCache::open(self.cache, recipe, tree)?;
        let needed = cached.known_to_need(unmade);
        if !needed.is_empty() {
            return Ok(Attempt::Needs(needed));
        }
        let result = match cached.find()?.filter(|_| !was_deleted(recipe, &stamp)) {
            Some(result) => result,
            None => {
                let _aside = set_aside_the_users_files(recipe, &stamp)?;
                let run = self.run(recipe, tree, "", timeout)?;
                let needed = run.reads.needs(recipe, unmade);
                if run.made.is_err() || !needed.is_empty() {
                    // What is left of the outputs must not pass for the user's files in the next run.
                    recipe.outputs.iter().for_each(|output| _ = fs::remove_file(output));
                }
                if !needed.is_empty() {
                    return Ok(Attempt::Needs(needed));
                }
                let result = cached.add(run.reads, &run.made?)?;
                // The stamp names no result until the work tree is known to have all of one.
                Stamp::new("", result.files(recipe)).write(&stamp_path)?;
                result
            }
        };
        let warning = put_in_place(recipe, &result, &cached, &stamp_path)?;
        Ok(Attempt::Made(FinishedBuild { recipe: recipe.clone(), result: Rc::new(result), warning }))
    }
}

/// Gives the work tree the files of `result`, unless the user's own are in the way.
///
/// If the user has edited the files of this same result, they stay, and a warning is returned. Any other file in the
/// way is an error.
fn put_in_place(
    recipe: &Recipe,
    result: &BuildResult,
    cached: &ResultCache,
    stamp_path: &Path,
) -> Result<Option<String>> {
    let stamp = Stamp::read(stamp_path);
    let present = Digests::default();
    let users_files = in_the_way(recipe, result, &stamp, &present);
    if users_files.is_empty() {
        cached.restore(result, &present)?;
        Stamp::new(&result.id, result.files(recipe)).write(stamp_path)?;
        return Ok(None);
    }
    ensure!(
        stamp.record == result.id,
        "{} is not what `{}` makes now, and may be your own work, so it is left as it is. \
         Delete it or move it away, and run the test again",
        names(&users_files),
        recipe.command
    );
    Ok(Some(format!(
        "{} has changed since `build` made it, and is measured as it is; delete it to have it made again",
        names(&users_files)
    )))
}

/// Puts back the files that a killed run had moved aside.
fn recover_the_users_files(recipe: &Recipe, stamp: &Stamp) -> Result<()> {
    recipe.outputs.iter().chain(stamp.paths()).try_for_each(|path| SetAside::recover(path, &Digests::default()))?;
    // A model must be back before it can tell which external data it has.
    recipe.data_files().iter().try_for_each(|path| SetAside::recover(path, &Digests::default()))
}

/// Moves aside every file that the command may write and that is not known to be its own.
fn set_aside_the_users_files(recipe: &Recipe, stamp: &Stamp) -> Result<SetAside> {
    let present = Digests::default();
    let mut aside = SetAside::default();
    let written: BTreeSet<PathBuf> = recipe.outputs.iter().chain(stamp.paths()).cloned().collect();
    // Without a stamp, nothing says whether the command writes a model's external data or only refers to it.
    let in_doubt = recipe.data_files().into_iter().filter(|_| stamp.paths().next().is_none());
    for path in in_doubt.filter(|path| !written.contains(path) && stamp.is_the_users(path, &present)).collect_vec() {
        aside.take_and_leave_a_copy(&path)?;
    }
    for path in written.iter().filter(|path| stamp.is_the_users(path, &present)) {
        if recipe.outputs.contains(path) {
            aside.take(path)?;
        } else {
            aside.take_and_leave_a_copy(path)?;
        }
    }
    Ok(aside)
}
