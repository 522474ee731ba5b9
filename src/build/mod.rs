//! `build`: makes a profile's files in the work tree or in a checkout, once for each command and sources.

mod command;
mod recipe;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use recipe::Recipe;

use crate::cache::{Cache, Entry};
use crate::executable::Environment;
use crate::once::Once;
use crate::{backend, files};

pub struct Builder<'a> {
    cache: &'a Cache,
    say: fn(&str),
    /// The warnings of each recipe so far.
    done: Once<Recipe, Vec<String>>,
}

/// Which of a recipe's results the work tree has.
#[derive(Serialize, Deserialize)]
struct Stamp {
    key: String,
    /// Each file, with its size and time.
    files: Vec<(PathBuf, Option<[i64; 3]>)>,
}

impl Stamp {
    fn now<'a>(made: impl Iterator<Item = &'a PathBuf>, key: &str) -> Self {
        let state = |path: &Path| path.metadata().ok().map(|it| [it.len() as i64, it.mtime(), it.mtime_nsec()]);
        Self { key: key.to_owned(), files: made.map(|path| (path.clone(), state(path))).collect() }
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|(path, _)| path)
    }
}

/// The files that one command made from one set of sources.
struct Kept<'a> {
    recipe: &'a Recipe,
    entry: Entry,
    _lock: fs::File,
}

/// Replaces `to`, unless it has the same bytes. The copy is staged in `staging`, so that a killed run leaves nothing beside it.
pub fn copy(from: &Path, to: &Path, staging: &Path) -> Result<()> {
    if files::have_same_bytes(from, to) {
        return Ok(());
    }
    let copy = || {
        let staged = staging.join("copying");
        fs::create_dir_all(to.parent().unwrap_or(staging))?;
        fs::copy(from, &staged)?;
        fs::rename(&staged, to).or_else(|_on_another_disk| fs::copy(&staged, to).and_then(|_| fs::remove_file(staged)))
    };
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

impl Kept<'_> {
    fn copy_of(&self, output: &Path) -> PathBuf {
        self.entry.0.join(blake3::hash(self.recipe.name_of(output).as_os_str().as_bytes()).to_string())
    }

    fn is_whole(&self) -> bool {
        self.recipe.outputs.iter().all(|output| self.copy_of(output).exists())
    }

    /// `made` ends with the outputs, so that a killed run leaves nothing that looks whole.
    fn store(&self, made: &[PathBuf]) -> Result<()> {
        // Or there could be files of two builds.
        self.recipe
            .outputs
            .iter()
            .chain(&self.recipe.data_files())
            .for_each(|file| _ = fs::remove_file(self.copy_of(file)));
        made.iter().try_for_each(|file| copy(file, &self.copy_of(file), &self.entry.0))
    }

    /// Returns the files. Of the external data, only what the command wrote was kept.
    fn restore(&self) -> Result<Vec<PathBuf>> {
        let data = self.recipe.outputs.iter().flat_map(|output| {
            backend::data_files(&self.copy_of(output)).into_iter().map(|name| output.with_file_name(name))
        });
        let made: Vec<PathBuf> =
            data.filter(|file| self.copy_of(file).exists()).chain(self.recipe.outputs.clone()).collect();
        made.iter().try_for_each(|file| copy(&self.copy_of(file), file, &self.entry.0)).map(|()| made)
    }
}

fn changed_at(file: std::io::Result<fs::Metadata>) -> Option<(i64, i64)> {
    file.ok().map(|it| (it.ctime(), it.ctime_nsec()))
}

/// The folder that Python imports a source's package from. One that `pip install -e` made known is the work tree's.
fn import_root<'a>(recipe: &Recipe, source: &'a Path) -> Option<&'a Path> {
    let is_package = |folder: &Path| folder.join("__init__.py").exists();
    let mut folders = source.ancestors().skip(1).filter(|_| source.extension().is_some_and(|it| it == "py"));
    // A package in the usual `src` layout needs no `__init__.py`.
    match folders
        .clone()
        .find(|folder| folder.ends_with("src") && !recipe.folder.starts_with(folder) && !is_package(folder))
    {
        None if is_package(source.parent()?) => folders.find(|folder| !is_package(folder)),
        src => src,
    }
}

impl<'a> Builder<'a> {
    pub fn new(cache: &'a Cache, say: fn(&str)) -> Self {
        Self { cache, say, done: Once::default() }
    }

    fn kept<'b>(&self, recipe: &'b Recipe, key: &str) -> Result<Kept<'b>> {
        let entry = self.cache.entry("built", key.as_bytes())?;
        Ok(Kept { recipe, _lock: entry.lock()?, entry })
    }

    /// Returns any external data that the command wrote, and then the outputs. A model can also refer to weights that
    /// were there before, and those are the user's.
    fn run(&self, recipe: &Recipe, place: &str, environment: &Environment, timeout: Duration) -> Result<Vec<PathBuf>> {
        let names =
            crate::display::abridged(recipe.outputs.iter().map(|path| recipe.name_of(path).display().to_string()));
        (self.say)(&format!("making {names}{place} with `{}`", crate::display::printable(&recipe.command)));
        for folder in recipe.outputs.iter().filter_map(|output| output.parent()) {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        // By the clock that the files' own times come from.
        let began = tempfile::tempfile_in(recipe.outputs.first().and_then(|it| it.parent()).unwrap_or(&recipe.folder));
        let began = changed_at(began.and_then(|file| file.metadata()));
        let printed = command::run(recipe, environment, timeout).with_context(|| format!("cannot make {names}"))?;
        for output in &recipe.outputs {
            let name = recipe.name_of(output);
            ensure!(output.is_file(), "`{}` did not make the file {}. {printed}", recipe.command, name.display());
        }
        let written =
            recipe.data_files().into_iter().filter(|file| began.is_some() && changed_at(file.metadata()) >= began);
        Ok(written.chain(recipe.outputs.clone()).collect())
    }

    /// Returns warnings.
    pub fn in_work_tree(&self, recipe: &Recipe, timeout: Duration) -> Result<Vec<String>> {
        self.done.get(recipe.clone(), || {
            let place = self.cache.entry("stamp", format!("{:?}", recipe.outputs.first()).as_bytes())?;
            let (_alone, stamp_path) = (place.lock()?, place.0.join("stamp.json"));
            let sources = recipe.source_files()?;
            let key = recipe.key(&sources)?;
            let kept = self.kept(recipe, &key)?;
            let is_for_these =
                |stamp: &Stamp| stamp.key == key && recipe.outputs.iter().all(|it| stamp.paths().contains(it));
            let stamp = files::read_cached::<Stamp>(&stamp_path).filter(is_for_these);
            let all_exist = recipe.outputs.iter().chain(stamp.iter().flat_map(Stamp::paths)).all(|file| file.is_file());
            let warning = |path: &Path, what: &str| {
                vec![format!(
                    "{} {what}, and is measured as it is; delete it to have it made again",
                    files::shortened(path).display()
                )]
            };
            if let Some(stamp) = stamp.filter(|_| all_exist) {
                let before = Stamp::now(stamp.paths(), &key);
                return match before.files.iter().find(|file| !stamp.files.contains(file)) {
                    Some((path, _)) if files::have_same_bytes(path, &kept.copy_of(path)) => Ok(Vec::new()),
                    Some((path, _)) => Ok(warning(path, "has changed since `build` made it")),
                    None if kept.is_whole() => Ok(Vec::new()),
                    None => kept.store(&stamp.paths().cloned().collect_vec()).map(|()| Vec::new()),
                };
            }
            let _ = fs::remove_file(&stamp_path);
            let made = if all_exist && kept.is_whole() {
                kept.restore()?
            } else {
                let changed = |path: &PathBuf| path.metadata().ok().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()));
                let earlier: Vec<_> = recipe.outputs.iter().map(changed).collect();
                let made = self.run(recipe, "", &Environment::of_the_shell(), timeout)?;
                // `make` may rightly leave it. It is not kept, so that a command which writes elsewhere fails at the base.
                if let Some((path, _)) =
                    recipe.outputs.iter().zip(earlier).find(|(path, earlier)| changed(path) == *earlier)
                {
                    return Ok(warning(path, "was not written by its `build`"));
                }
                // It could otherwise be kept as the base's model.
                if !recipe.key(&sources).is_ok_and(|now| now == key) {
                    return Ok(vec![format!(
                        "a source changed while `{}` ran, so the next run makes its files again",
                        recipe.command
                    )]);
                }
                kept.store(&made).map(|()| made)?
            };
            files::write_atomically(&stamp_path, &serde_json::to_vec(&Stamp::now(made.iter(), &key))?)?;
            Ok(Vec::new())
        })
    }

    /// For a recipe whose folder is in a private checkout of `revision`.
    pub fn in_checkout(
        &self,
        recipe: &Recipe,
        revision: &str,
        mut environment: Environment,
        timeout: Duration,
    ) -> Result<()> {
        let mut make = || {
            let sources = recipe.source_files()?;
            let kept = self.kept(recipe, &recipe.key(&sources)?)?;
            if kept.is_whole() {
                return kept.restore().map(drop);
            }
            environment.prepend("PYTHONPATH", sources.iter().filter_map(|source| import_root(recipe, source)));
            recipe.outputs.iter().for_each(|output| _ = fs::remove_file(output));
            kept.store(&self.run(recipe, &format!(" at {revision}"), &environment, timeout)?)
        };
        self.done.get(recipe.clone(), || make().map(|()| Vec::new())).map(drop)
    }
}
