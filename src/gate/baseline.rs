//! Finds the file that a profile's `baseline` stands for.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::files;
use crate::profile::{self, Baseline, ModelSource, NewMachine, Profile, Source};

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
    pub fn find(&self, profile: &Profile, baseline: &Baseline) -> Result<Found> {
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

    fn at_merge_base(&self, profile: &Profile, revision: &str) -> Result<Found> {
        let git = Git(self.source.folder());
        let base = git.merge_base(revision)?;
        let label = format!("{revision} (merge base {})", &base[..base.len().min(9)]);
        let new = || Ok(Found::New(format!("`{}` is new since {label}", profile.name)));

        let file_name = self.source.path.file_name().unwrap_or_default().to_string_lossy();
        if git.text(&["ls-tree", &base, "--", &format!("./{file_name}")])?.is_empty() {
            return new();
        }
        let old = git.bytes(&["cat-file", "blob", &format!("{base}:./{file_name}")])?;
        let old = Source::decode(&self.source.path, &old)
            .and_then(|old| profile::parse(&old, self.machine, NewMachine::Allow));
        let old = old.with_context(|| format!("cannot read the profiles at {label}"))?;
        // A new point of an old sweep has a baseline too, if all of that sweep used one model.
        let siblings: Vec<&Profile> = old.iter().filter(|old| old.table == profile.table).collect();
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

fn model_file(profile: &Profile) -> Result<&Path> {
    match profile.model() {
        ModelSource::File(path) => Ok(path),
        ModelSource::Rust(_) => bail!("a model written in Rust has no file to look up; give `baseline` a model file"),
    }
}

/// Runs git in a folder. Nothing here touches the work tree or the index.
struct Git(PathBuf);

impl Git {
    fn run(&self, arguments: &[&str], input: Stdio, output: Stdio) -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        // CI jobs often set this to keep their checkout small.
        command.env_remove("GIT_LFS_SKIP_SMUDGE");
        let finished = command
            .arg("-C")
            .arg(&self.0)
            .args(arguments)
            .stdin(input)
            .stdout(output)
            .output()
            .context("cannot run git")?;
        ensure!(
            finished.status.success(),
            "`git {}` failed: {}",
            arguments[0],
            String::from_utf8_lossy(&finished.stderr).trim()
        );
        Ok(finished.stdout)
    }

    fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.run(arguments, Stdio::null(), Stdio::piped())
    }

    fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim().to_owned())
    }

    fn merge_base(&self, revision: &str) -> Result<String> {
        let shallow = self.text(&["rev-parse", "--is-shallow-repository"])? == "true";
        self.text(&["merge-base", "--end-of-options", "HEAD", revision]).or_else(|_| {
            let remotes = self.text(&["remote"])?;
            let tracked = revision.split_once('/').filter(|(remote, _)| remotes.lines().any(|known| known == *remote));
            let what = tracked.map(|(remote, branch)| format!(" {remote} +{branch}:refs/remotes/{revision}")).unwrap_or_default();
            match shallow {
                true => bail!("this clone is too shallow to find the merge base with {revision}; run `git fetch --unshallow{what}`"),
                false => bail!("HEAD has no merge base with {revision}; check the name, or run `git fetch{what}`"),
            }
        })
    }

    fn extract(&self, commit: &str, model: &Path, destination: &Path) -> Result<()> {
        let model = model.to_string_lossy();
        self.run(
            &["cat-file", "blob", &format!("{commit}:./{model}")],
            Stdio::null(),
            File::create(destination)?.into(),
        )?;
        let mut head = Vec::new();
        File::open(destination)?.take(64).read_to_end(&mut head)?;
        if head.starts_with(files::LFS_POINTER) {
            let pointer = File::open(destination)?;
            fs::remove_file(destination)?;
            self.run(&["lfs", "smudge", "--", &model], pointer.into(), File::create(destination)?.into())
                .context("it is stored in Git LFS, which could not supply it")?;
        }
        Ok(())
    }
}
