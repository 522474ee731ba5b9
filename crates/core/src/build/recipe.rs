//! Which commands make a profile's files, and in what order.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::tree::is_generated;
use crate::profile::{Build, ProfileSpec};
use crate::util::display::abridged;
use crate::util::files;
use crate::util::git::Git;
use crate::util::patterns::Glob;

/// One `build`, with the files of every profile that shares it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub folder: PathBuf,
    pub command: String,
    pub sources: Vec<String>,
    pub outputs: BTreeSet<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Recipes {
    /// Those that make what one profile may read, each after any whose files are among its `sources`.
    pub needed: Vec<Recipe>,
    /// Those of its whole file.
    pub all: Vec<Recipe>,
}

fn outputs_of(spec: &ProfileSpec, build: &Build) -> Vec<PathBuf> {
    build.outputs.iter().map(PathBuf::as_path).chain(spec.model().file()).map(files::normalised).collect()
}

impl Recipe {
    /// `profiles` are all of the file that has `spec`, and `folder` is that file's.
    pub fn for_profile(spec: &ProfileSpec, profiles: &[&ProfileSpec], folder: &Path) -> Result<Recipes> {
        let mut all: Vec<Self> = Vec::new();
        for (spec, build) in
            profiles.iter().copied().chain([spec]).filter_map(|it| Some((it, it.settings.build.as_ref()?)))
        {
            let position = all.iter().position(|recipe| recipe.is(build)).unwrap_or_else(|| {
                let (command, sources) = (build.command.clone(), build.sources.clone());
                all.push(Self { folder: files::normalised(folder), command, sources, outputs: BTreeSet::new() });
                all.len() - 1
            });
            all[position].outputs.extend(outputs_of(spec, build));
        }
        let read = spec.settings.setup.files().into_iter().chain(spec.model().file().map(Path::to_owned));
        let read: Vec<PathBuf> = read.map(|path| files::normalised(&path)).collect();
        let is_needed = |recipe: &&Self| match &spec.settings.build {
            _ if read.iter().any(|path| recipe.outputs.contains(path)) => true,
            Some(own) => recipe.is(own),
            // Nothing says which files Rust code opens.
            None => spec.model().file().is_none(),
        };
        let mut ordered = Vec::new();
        all.iter().filter(is_needed).try_for_each(|recipe| recipe.add_to(&mut ordered, &all, 0))?;
        Ok(Recipes { needed: ordered, all })
    }

    /// `depth` is the number of recipes that wait for this one.
    fn add_to(&self, ordered: &mut Vec<Self>, all: &[Self], depth: usize) -> Result<()> {
        ensure!(
            depth < all.len(),
            "`{}` and another `build` each have the other's files among their `sources`",
            self.command
        );
        if !ordered.contains(self) {
            self.check(all)?;
            let mut earlier =
                all.iter().filter(|other| *other != self && other.outputs.iter().any(|path| self.reads(path)));
            earlier.try_for_each(|other| other.add_to(ordered, all, depth + 1))?;
            ordered.push(self.clone());
        }
        Ok(())
    }

    /// Whether `sources` would match `path`, if it existed.
    fn reads(&self, path: &Path) -> bool {
        self.sources.iter().flat_map(|pattern| Glob::within(&self.folder, pattern)).any(|glob| glob.covers(path))
    }

    fn is(&self, build: &Build) -> bool {
        self.command == build.command && self.sources == build.sources
    }

    fn check(&self, all: &[Self]) -> Result<()> {
        ensure!(!self.outputs.is_empty(), "the `build` of Rust code needs `outputs`, the files that it makes");
        let mut others = all.iter().filter(|other| *other != self);
        match others.find_map(|other| other.outputs.intersection(&self.outputs).next()) {
            Some(path) => {
                bail!("two different `build`s make {}; give each its own file", files::shortened(path).display())
            }
            None => Ok(()),
        }
    }

    /// The external data that its `outputs` now refer to.
    pub fn data_files(&self) -> Vec<PathBuf> {
        self.outputs.iter().flat_map(|output| crate::formats::files_of(output).split_off(1)).unique().collect()
    }

    /// The files that `sources` match now.
    pub fn source_files(&self) -> Result<BTreeSet<PathBuf>> {
        self.sources.iter().map(|pattern| self.matches(pattern)).flatten_ok().collect()
    }

    pub fn check_matches_something(&self, pattern: &str) -> Result<()> {
        ensure!(!self.matches(pattern)?.is_empty(), "`{pattern}`, in the `sources` of its `build`, matches no file");
        Ok(())
    }

    /// A folder stands for all that is in it.
    pub fn matches(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let mut found: Vec<PathBuf> = Glob::within(&self.folder, pattern)?.files(is_generated).try_collect()?;
        found.retain(|path| !self.outputs.contains(path));
        // External data is taken for the command's own, unless it is committed or has the pattern to itself.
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

    /// `path` from the recipe's folder.
    pub fn name_of(&self, path: &Path) -> PathBuf {
        pathdiff::diff_paths(path, &self.folder).unwrap_or_else(|| path.to_owned())
    }

    /// The reverse of `name_of`.
    pub fn path_of(&self, name: &OsStr) -> PathBuf {
        files::normalised(&self.folder.join(name))
    }

    /// Its outputs, for a message.
    pub fn names(&self) -> String {
        abridged(self.outputs.iter().map(|path| self.name_of(path).display().to_string()))
    }
}
