//! Records what a run measured: the commit, whether the work tree had changes, the time, and a hash of the profile
//! file. The HTML page shows this, and `merge.rs` uses it to refuse shards that come from different runs.

use std::path::Path;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};

use super::types::Provenance;
use crate::profile::Source;
use crate::util::git::Git;

impl Provenance {
    /// Reads the state of the repository that holds the profile `file`. `source` is `None` if that file cannot be read.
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

    /// Describes the commit, as in "commit 9786bab12 with uncommitted changes".
    pub(crate) fn revision(&self) -> Option<String> {
        let commit: String = self.commit.as_ref()?.chars().take(9).collect();
        Some(format!("commit {commit}{}", if self.dirty == Some(true) { " with uncommitted changes" } else { "" }))
    }
}
