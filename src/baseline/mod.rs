//! Finds the file that a profile's `baseline` stands for.

mod git;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::files;
use crate::profile::{self, Baseline, ModelSource, NewMachine, ParseOptions, ProfileSpec, Source};
use git::Git;

pub enum Found {
    File {
        path: PathBuf,
        label: String,
        /// Holds a file that was taken from git, until this is dropped.
        _extracted: Option<tempfile::TempDir>,
    },
    /// The profile did not exist at the base.
    New(String),
}

pub struct Finder<'a> {
    pub source: &'a Source,
    pub machine: Option<&'a str>,
    /// Where a model from git is unpacked. Models are too large for some temporary folders.
    pub scratch: &'a Path,
}

impl Finder<'_> {
    pub fn find(&self, profile: &ProfileSpec, baseline: &Baseline) -> Result<Found> {
        let file = |path: PathBuf| {
            ensure!(path.exists(), "the baseline {} does not exist", files::shortened(&path).display());
            Ok(Found::File { label: files::shortened(&path).display().to_string(), path, _extracted: None })
        };
        match baseline {
            Baseline::File(path) => file(path.clone()),
            Baseline::Dir(folder) => {
                let model = model_file(profile)?.strip_prefix(self.source.folder());
                let path = folder.join(model.context("a baseline folder needs the `model` to be a relative path")?);
                // Enough `..` in the model's path leads back out of the folder.
                let escapes = path
                    .canonicalize()
                    .is_ok_and(|it| Some(it) == model_file(profile).ok().and_then(|own| own.canonicalize().ok()));
                ensure!(!escapes, "under {}, the model's relative path leads to the model itself", folder.display());
                file(path)
            }
            Baseline::Git(revision) => self.at_merge_base(profile, revision),
        }
    }

    fn at_merge_base(&self, profile: &ProfileSpec, revision: &str) -> Result<Found> {
        let git = Git(self.source.folder());
        let base = git.merge_base(revision)?;
        let label = format!("{revision} (merge base {})", &base[..base.len().min(9)]);
        let new = || Ok(Found::New(format!("`{}` is new since {label}", profile.name)));

        let file_name = self.source.path.file_name().unwrap_or_default().to_string_lossy();
        let unreadable = || format!("cannot read the profiles at {label}");
        let Some(content) = git.find(&base, &file_name).with_context(unreadable)? else { return new() };
        let old = git.bytes(&["cat-file", "blob", &content])?;
        // The others may name routines, and which names were routines at the base is not known.
        let only = Some(profile.table.as_str());
        let options = ParseOptions { machine: self.machine, new_machine: NewMachine::Allow, registered: &[], only };
        let old = Source::decode(&self.source.path, &old).and_then(|old| profile::parse(&old, options));
        let siblings = old.with_context(unreadable)?;
        // A new point of an old sweep has a baseline too, if all of that sweep used one model.
        let unanimous = siblings.first().filter(|first| siblings.iter().all(|old| old.model() == first.model()));
        let Some(old) = siblings.iter().find(|old| old.name == profile.name).or(unanimous) else { return new() };

        let model =
            model_file(old)?.strip_prefix(&git.0).context("a git baseline needs the `model` to be a relative path")?;
        fs::create_dir_all(self.scratch)?;
        let folder = tempfile::Builder::new().prefix("baseline-").tempdir_in(self.scratch)?;
        let path = folder.path().join(model.file_name().unwrap_or_default());
        git.extract(&base, model, &path).with_context(|| format!("cannot read {} at {label}", model.display()))?;
        Ok(Found::File { path, label, _extracted: Some(folder) })
    }
}

fn model_file(profile: &ProfileSpec) -> Result<&Path> {
    match profile.model() {
        ModelSource::File(path) => Ok(path),
        _ => bail!("a model written in Rust has no file to look up; give `baseline` a model file"),
    }
}
