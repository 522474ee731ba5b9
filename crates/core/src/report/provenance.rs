//! Says what a run measured.

use std::path::Path;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};

use super::Provenance;
use crate::profile::Source;
use crate::util::git::Git;

impl Provenance {
    /// `source` is `None` if the file cannot be read.
    pub(crate) fn now(file: &Path, source: Option<&Source>) -> Self {
        let git = Git(std::path::absolute(file).unwrap_or_default().with_file_name(""));
        let commit = git.head();
        Self {
            dirty: commit.as_ref().and_then(|_| git.is_dirty().ok()),
            commit,
            time: DateTime::<Utc>::from(SystemTime::now()).to_rfc3339_opts(SecondsFormat::Secs, true),
            profiles_hash: source.map(|source| blake3::hash(source.text.replace("\r\n", "\n").as_bytes()).to_string()),
        }
    }

    pub(crate) fn revision(&self) -> Option<String> {
        let commit: String = self.commit.as_ref()?.chars().take(9).collect();
        Some(format!("commit {commit}{}", if self.dirty == Some(true) { " with uncommitted changes" } else { "" }))
    }
}
