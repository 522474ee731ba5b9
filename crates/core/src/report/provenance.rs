//! Records what a run measured: the commit, the files that differed from it, the time, and a hash of the profile file.
//! The HTML page shows this. `merge.rs` uses it to refuse shards that come from different runs, and the command `accept`
//! to refuse a run of other files than the present ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use chrono::{DateTime, SecondsFormat, Utc};
use itertools::Itertools;

use super::types::{Provenance, Report};
use crate::profile::Source;
use crate::util::files;
use crate::util::git::{Change, Git};
use crate::util::git_history::short_id;

/// Returns the hash of each of `paths`, by its path from `folder`. What is not a file has an empty hash.
pub(crate) fn hashes_of_files(folder: &Path, paths: impl IntoIterator<Item = PathBuf>) -> BTreeMap<String, String> {
    let name = |path: &Path| pathdiff::diff_paths(path, folder).unwrap_or(path.to_owned());
    paths.into_iter().map(|path| (name(&path).to_string_lossy().into_owned(), hash_of_file(&path))).collect()
}

fn hash_of_file(path: &Path) -> String {
    files::digest(path).map(|digest| digest.to_string()).unwrap_or_default()
}

fn hash_of_profiles(source: &Source) -> String {
    blake3::hash(source.text.replace("\r\n", "\n").as_bytes()).to_string()
}

/// Returns the tracked files that differ from `commit`.
fn tracked_changes(git: &Git, commit: &str) -> Result<Vec<PathBuf>> {
    let changes = git.changes_since(commit)?.into_iter();
    Ok(changes.filter(|(_, change)| *change == Change::Tracked).map(|(path, _)| path).collect())
}

impl Provenance {
    /// Reads the state of the repository that holds the profile `file`. `source` is `None` if that file cannot be read.
    pub(crate) fn now(file: &Path, source: Option<&Source>) -> Self {
        let folder =
            source.map_or_else(|| std::path::absolute(file).unwrap_or_default().with_file_name(""), Source::folder);
        let git = Git::at_root_of(&folder).ok();
        let commit = git.as_ref().and_then(Git::head);
        let changed = git.as_ref().zip(commit.as_ref()).and_then(|(git, commit)| tracked_changes(git, commit).ok());
        Self {
            commit,
            dirty: changed.as_ref().map(|paths| !paths.is_empty()),
            time: DateTime::<Utc>::from(SystemTime::now()).to_rfc3339_opts(SecondsFormat::Secs, true),
            profiles_hash: source.map(hash_of_profiles),
            changed_files: hashes_of_files(&folder, changed.unwrap_or_default()),
        }
    }

    /// Describes the commit, as in "commit 9786bab12 with uncommitted changes".
    pub(crate) fn revision(&self) -> Option<String> {
        let commit = short_id(self.commit.as_ref()?);
        Some(format!("commit {commit}{}", if self.dirty == Some(true) { " with uncommitted changes" } else { "" }))
    }
}

impl Report {
    /// Names the files that are no longer as this run had them. Committing a file does not change it, and a file that
    /// git did not track counts only if a model read it.
    pub(crate) fn files_changed_since(&self, source: &Source) -> Result<Vec<String>> {
        let provenance = self.provenance.as_ref().context("it does not say which files it measured")?;
        let folder = source.folder();
        let mut changed = Vec::new();
        if provenance.profiles_hash != Some(hash_of_profiles(source)) {
            changed.push(source.full_path());
        }
        let read = self.profiles.iter().flat_map(|profile| &profile.files_read);
        let known = provenance.changed_files.iter().chain(read);
        let known = known.map(|(name, hash)| (files::normalised(&folder.join(name)), hash)).collect_vec();
        changed.extend(known.iter().filter(|(path, hash)| hash_of_file(path) != **hash).map(|(path, _)| path.clone()));
        if let Some(commit) = &provenance.commit {
            let git = Git::at_root_of(&folder)?;
            // Git also lists a file whose mode has changed, or that was edited and then put back.
            let has_other_contents = |path: &PathBuf| {
                let relative = path.strip_prefix(git.folder()).unwrap_or(path);
                let present = git.text(&["hash-object", "--", &relative.to_string_lossy()]).ok();
                git.find(commit, relative).map_or(true, |then| then.is_some() && then != present)
            };
            let others = tracked_changes(&git, &git.commit(commit)?)?.into_iter();
            changed.extend(others.filter(|path| known.iter().all(|(it, _)| it != path)).filter(has_other_contents));
        }
        Ok(changed.iter().unique().map(|path| files::shortened(path).display().to_string()).collect())
    }
}
