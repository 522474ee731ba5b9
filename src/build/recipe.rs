//! Which commands make a profile's files, and the key that their results are kept under.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use walkdir::WalkDir;

use crate::cache::CACHE_TAG;
use crate::files;
use crate::git::Git;
use crate::profile::{Build, ProfileSpec};

/// One `build`, with the files of every profile that shares it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub folder: PathBuf,
    pub command: String,
    pub sources: Vec<String>,
    pub outputs: BTreeSet<PathBuf>,
}

fn outputs_of(spec: &ProfileSpec, build: &Build) -> Vec<PathBuf> {
    build.outputs.iter().map(PathBuf::as_path).chain(spec.model().file()).map(files::normalised).collect()
}

impl Recipe {
    /// Those that make what `spec` may read, each after any whose files it reads.
    /// `profiles` are all of its file's, and `folder` is that file's.
    pub fn for_profile(spec: &ProfileSpec, profiles: &[&ProfileSpec], folder: &Path) -> Result<Vec<Self>> {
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
        Ok(ordered)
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
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let name = self.name_of(path);
        let patterns =
            self.sources.iter().flat_map(|it| glob::Pattern::new(&files::normalised(Path::new(it)).to_string_lossy()));
        patterns.cartesian_product(name.ancestors()).any(|(pattern, part)| pattern.matches_path_with(part, options))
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
        self.outputs.iter().flat_map(|output| crate::backend::files_of(output).split_off(1)).unique().collect()
    }

    /// The files that `sources` match now.
    pub fn source_files(&self) -> Result<BTreeSet<PathBuf>> {
        self.sources.iter().map(|pattern| self.matches(pattern)).flatten_ok().collect()
    }

    /// A folder stands for all that is in it. It is an error to match nothing.
    pub fn matches(&self, pattern: &str) -> Result<Vec<PathBuf>> {
        let folder = glob::Pattern::escape(self.folder.to_str().context("the folder's name is not UTF-8")?);
        // To `glob`, a last `**` is only the folders below.
        let start = pattern.strip_suffix("**").unwrap_or(pattern);
        let spelt_out = Path::new(start).iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '[']));
        let spelt_out = self.folder.join(spelt_out.collect::<PathBuf>());
        let mut found = Vec::new();
        for path in glob::glob(&format!("{folder}/{start}"))? {
            let path = path?;
            if !path.ancestors().take_while(|it| it.starts_with(&spelt_out) && *it != spelt_out).any(is_generated) {
                let below = WalkDir::new(path).follow_links(true).into_iter();
                for entry in below.filter_entry(|entry| entry.depth() == 0 || !is_generated(entry.path())) {
                    found.push(files::normalised(entry?.path()));
                }
            }
        }
        found.retain(|path| path.is_file() && !self.outputs.contains(path));
        // External data is taken for the command's own, unless it is committed or has the pattern to itself.
        let data = self.data_files();
        let is_made = |path: &PathBuf| data.contains(path) && !Git(self.folder.clone()).tracks(path);
        if !found.iter().all(is_made) {
            found.retain(|path| !is_made(path));
        }
        ensure!(!found.is_empty(), "`{pattern}`, in the `sources` of its `build`, matches no file");
        Ok(found)
    }

    /// The same in any checkout that has the same command and sources.
    pub fn key(&self, source_files: &BTreeSet<PathBuf>) -> Result<String> {
        let mut described = format!("{:?}", self.command);
        for path in source_files {
            let digest = files::digest(path).with_context(|| format!("cannot read {}", path.display()))?;
            described += &format!("{:?}{digest}", self.name_of(path));
        }
        Ok(blake3::hash(described.as_bytes()).to_string())
    }

    /// `path` from the recipe's folder.
    pub fn name_of(&self, path: &Path) -> PathBuf {
        pathdiff::diff_paths(path, &self.folder).unwrap_or_else(|| path.to_owned())
    }
}

/// The folders of tools, which differ between checkouts and are nobody's source.
fn is_generated(path: &Path) -> bool {
    [".git", "__pycache__"].iter().any(|name| path.ends_with(name))
        || [CACHE_TAG, "pyvenv.cfg"].iter().any(|marker| path.join(marker).exists())
}
