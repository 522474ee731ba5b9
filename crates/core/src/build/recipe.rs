//! Works out which `build` commands make the files that a profile reads, and in what order.
//!
//! A recipe is one command together with the files that it makes. Profiles that have the same command and `sources`
//! share one recipe, so a script that exports several models runs once.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::source_tree::is_generated;
use super::trial::Trial;
use crate::profile::{Build, ProfileSpec};
use crate::util::display::abridged;
use crate::util::files;
use crate::util::git::Git;
use crate::util::patterns::Glob;

/// One `build` command, with the files of every profile that shares it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    /// The folder that the command runs in, which is that of the profile file.
    pub folder: PathBuf,
    pub command: String,
    /// The patterns of the files that count as read, whether or not the command is seen to open them.
    pub sources: Vec<String>,
    pub outputs: BTreeSet<PathBuf>,
    /// This is set if the command is the trial run of a Python model, which makes no files.
    pub trial: Option<Box<Trial>>,
}

/// The recipes that bear on one profile.
#[derive(Clone, Debug, Default)]
pub struct Recipes {
    /// The recipes that make what the profile may read. Each comes after any whose files are among its `sources`.
    pub needed: Vec<Recipe>,
    /// All the recipes of the profile's file. A command may turn out to read the files of any of them.
    pub all: Vec<Recipe>,
}

fn outputs_of(spec: &ProfileSpec, build: &Build) -> Vec<PathBuf> {
    build.outputs.iter().map(PathBuf::as_path).chain(spec.model().file()).map(files::normalised).collect()
}

impl Recipe {
    /// Returns the recipes for `spec`. `profiles` are those of its file, and `folder` holds that file.
    pub fn for_profile(spec: &ProfileSpec, profiles: &[&ProfileSpec], folder: &Path) -> Result<Recipes> {
        let all = Self::all_among(profiles.iter().copied().chain([spec]), folder);
        let read = spec.settings.setup.files().into_iter().chain(spec.model().file().map(Path::to_owned));
        let read: Vec<PathBuf> = read.map(|path| files::normalised(&path)).collect();
        let is_needed = |recipe: &&Self| match &spec.settings.build {
            _ if read.iter().any(|path| recipe.outputs.contains(path)) => true,
            Some(own) => recipe.is_for(own),
            // Nothing says which files Rust code opens, so it gets them all. A Python model gets only those that its
            // trial run opens.
            None => spec.model().file().is_none() && spec.model().python().is_none(),
        };
        let mut needed = Vec::new();
        for recipe in all.iter().filter(is_needed) {
            recipe.add_in_order(&mut needed, &all, 0)?;
        }
        Ok(Recipes { needed, all })
    }

    /// Returns one recipe for each distinct `build` of `profiles`.
    fn all_among<'a>(profiles: impl Iterator<Item = &'a ProfileSpec>, folder: &Path) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for spec in profiles {
            let Some(build) = &spec.settings.build else { continue };
            match all.iter_mut().find(|recipe| recipe.is_for(build)) {
                Some(recipe) => recipe.outputs.extend(outputs_of(spec, build)),
                None => all.push(Self {
                    folder: files::normalised(folder),
                    command: build.command.clone(),
                    sources: build.sources.clone(),
                    outputs: outputs_of(spec, build).into_iter().collect(),
                    trial: None,
                }),
            }
        }
        all
    }

    /// Adds this recipe to `ordered`, after the recipes that make its `sources`. `depth` is the number of recipes that
    /// are waiting for this one, by which a loop is noticed.
    fn add_in_order(&self, ordered: &mut Vec<Self>, all: &[Self], depth: usize) -> Result<()> {
        ensure!(
            depth < all.len(),
            "`{}` and another `build` each have the other's files among their `sources`",
            self.command
        );
        if !ordered.contains(self) {
            self.check_outputs(all)?;
            let mut earlier =
                all.iter().filter(|other| *other != self && other.outputs.iter().any(|path| self.has_source(path)));
            earlier.try_for_each(|other| other.add_in_order(ordered, all, depth + 1))?;
            ordered.push(self.clone());
        }
        Ok(())
    }

    /// Whether `sources` would match `path`, if it existed.
    fn has_source(&self, path: &Path) -> bool {
        self.sources.iter().flat_map(|pattern| Glob::within(&self.folder, pattern)).any(|glob| glob.covers(path))
    }

    fn is_for(&self, build: &Build) -> bool {
        self.command == build.command && self.sources == build.sources
    }

    /// Checks that the recipe makes some file, and none that another of `all` makes.
    fn check_outputs(&self, all: &[Self]) -> Result<()> {
        ensure!(
            !self.outputs.is_empty(),
            "the `build` of Rust or Python code needs `outputs`, the files that it makes"
        );
        let mut others = all.iter().filter(|other| *other != self);
        match others.find_map(|other| other.outputs.intersection(&self.outputs).next()) {
            Some(path) => {
                bail!("two different `build`s make {}; give each its own file", files::shortened(path).display())
            }
            None => Ok(()),
        }
    }

    /// Returns the files of external data, such as an ONNX model's weights, that the outputs refer to now.
    pub fn data_files(&self) -> Vec<PathBuf> {
        self.outputs.iter().flat_map(|output| crate::formats::files_of(output).split_off(1)).unique().collect()
    }

    /// Returns the files that `sources` match now.
    pub fn source_files(&self) -> Result<BTreeSet<PathBuf>> {
        self.sources.iter().map(|pattern| self.matches(pattern)).flatten_ok().collect()
    }

    pub fn check_matches_something(&self, pattern: &str) -> Result<()> {
        ensure!(!self.matches(pattern)?.is_empty(), "`{pattern}`, in the `sources` of its `build`, matches no file");
        Ok(())
    }

    /// Returns the files that one pattern of `sources` matches, without those that the command makes. A folder stands
    /// for all that is in it.
    pub fn matches(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let mut found: Vec<PathBuf> = Glob::within(&self.folder, pattern)?.files(is_generated).try_collect()?;
        found.retain(|path| !self.outputs.contains(path));
        // A model's external data counts as made by the command, unless it is committed or the pattern matches nothing
        // else.
        let data = self.data_files();
        let is_made = |path: &PathBuf| data.contains(path) && !Git(self.folder.clone()).tracks(path);
        if !found.iter().all(is_made) {
            found.retain(|path| !is_made(path));
        }
        Ok(found)
    }

    pub fn create_output_folders(&self) -> Result<()> {
        self.outputs.iter().filter_map(|output| output.parent()).try_for_each(|folder| {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
        })
    }

    /// Returns `path` relative to the recipe's folder, which is the same in every tree.
    pub fn name_of(&self, path: &Path) -> PathBuf {
        pathdiff::diff_paths(path, &self.folder).unwrap_or_else(|| path.to_owned())
    }

    /// Returns the full path for a result of `name_of`.
    pub fn path_of(&self, name: &OsStr) -> PathBuf {
        files::normalised(&self.folder.join(name))
    }

    /// Returns what a message calls the command.
    pub fn name(&self) -> &str {
        self.trial.as_ref().map_or(&self.command, |trial| &trial.model)
    }

    /// Lists the outputs for a message.
    pub fn names(&self) -> String {
        abridged(self.outputs.iter().map(|path| self.name_of(path).display().to_string()))
    }
}
