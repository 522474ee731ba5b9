//! Brings a recipe's files up to date in the work tree, without replacing any that are the user's.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::ownership::{SetAside, Stamp};
use super::results::{Record, Results};
use super::tree::{Digests, Tools, Tree};
use super::{Attempt, Builder, Built, Recipe};
use crate::executable::Environment;
use crate::python::Python;
use crate::util::display::abridged;
use crate::util::files;
use crate::util::git::Git;

/// What the user's shell has.
pub struct ShellTools<'a> {
    pub builder: &'a Builder<'a>,
    pub folder: &'a Path,
}

impl Tools for ShellTools<'_> {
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

/// The user's files that differ from what a result has at their paths.
fn in_the_way(recipe: &Recipe, record: &Record, stamp: &Stamp, present: &Digests) -> Vec<PathBuf> {
    let differing = record.files(recipe).filter(|(path, digest)| present.of(path).as_ref() != Some(*digest));
    differing.map(|(path, _)| path).filter(|path| stamp.is_the_users(path, present)).collect()
}

/// Deleting a built file asks for it to be made again. In CI it only means that the checkout is fresh.
fn was_deleted(recipe: &Recipe, stamp: &Stamp) -> bool {
    let is_gone = |output: &PathBuf| stamp.paths().contains(output) && output.symlink_metadata().is_err();
    recipe.outputs.iter().any(is_gone) && std::env::var_os("CI").is_none_or(|it| it.is_empty())
}

impl Builder<'_> {
    /// `unmade` are the other recipes, whose files may be out of date.
    pub(super) fn attempt_in_work_tree(
        &self,
        recipe: &Recipe,
        unmade: &[Recipe],
        tree: &Tree,
        timeout: Duration,
    ) -> Result<Attempt> {
        refuse_committed_outputs(recipe)?;
        recipe.sources.iter().try_for_each(|pattern| recipe.check_matches_something(pattern))?;
        recipe.create_output_folders()?;
        let place = self.cache.entry("stamp", format!("{:?}", recipe.outputs.first()).as_bytes())?;
        let (_alone, stamp_path) = (place.lock()?, place.0.join("stamp.json"));
        let stamp: Stamp = files::read_cached(&stamp_path).unwrap_or_default();
        for path in recipe.outputs.iter().chain(stamp.paths()) {
            SetAside::recover(path, &Digests::default())?;
        }
        recipe.data_files().iter().try_for_each(|path| SetAside::recover(path, &Digests::default()))?;

        let results = Results::open(self.cache, recipe, tree)?;
        let needed = results.known_to_need(unmade);
        if !needed.is_empty() {
            return Ok(Attempt::Needs(needed));
        }
        let mut present = Digests::default();
        let record = match results.find()?.filter(|_| !was_deleted(recipe, &stamp)) {
            Some(record) => record,
            None => {
                let _aside = set_aside_the_users_files(recipe, &stamp, &present)?;
                let run = self.run(recipe, tree, "", timeout)?;
                let needed = run.reads.needs(recipe, unmade);
                if run.made.is_err() || !needed.is_empty() {
                    // What is left of them must not pass for the user's in the next run.
                    recipe.outputs.iter().for_each(|output| _ = fs::remove_file(output));
                }
                if !needed.is_empty() {
                    return Ok(Attempt::Needs(needed));
                }
                let record = results.add(run.reads, &run.made?)?;
                // The stamp names no result until the work tree is known to have all of one.
                let just_made = Stamp::new("", record.files(recipe));
                files::write_atomically(&stamp_path, &serde_json::to_vec(&just_made)?)?;
                present = Digests::default();
                record
            }
        };
        let stamp: Stamp = files::read_cached(&stamp_path).unwrap_or_default();
        let users = in_the_way(recipe, &record, &stamp, &present);
        if users.is_empty() {
            results.restore(&record, &present)?;
            files::write_atomically(&stamp_path, &serde_json::to_vec(&Stamp::new(&record.id, record.files(recipe)))?)?;
            return Ok(Attempt::Made(Built { record: Rc::new(record), warning: None }));
        }
        if stamp.record == record.id {
            let warning = format!(
                "{} has changed since `build` made it, and is measured as it is; delete it to have it made again",
                names(&users)
            );
            return Ok(Attempt::Made(Built { record: Rc::new(record), warning: Some(warning) }));
        }
        bail!(
            "{} is not what `{}` makes now, and may be your own work, so it is left as it is. \
             Delete it or move it away, and run the test again",
            names(&users),
            recipe.command
        )
    }
}

/// Whatever the command may write that is not known to be its own.
fn set_aside_the_users_files(recipe: &Recipe, stamp: &Stamp, present: &Digests) -> Result<SetAside> {
    let mut aside = SetAside::default();
    let written: BTreeSet<PathBuf> = recipe.outputs.iter().chain(stamp.paths()).cloned().collect();
    // Without a stamp, nothing says whether the command writes a model's external data or only refers to it.
    let in_doubt = recipe.data_files().into_iter().filter(|_| stamp.paths().next().is_none());
    for path in in_doubt.filter(|path| !written.contains(path) && stamp.is_the_users(path, present)).collect_vec() {
        aside.add(&path, true)?;
    }
    for path in written.iter().filter(|path| stamp.is_the_users(path, present)) {
        aside.add(path, !recipe.outputs.contains(path))?;
    }
    Ok(aside)
}
