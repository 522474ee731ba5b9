//! Keeps the comparisons of a search in the cache until it ends, so that an interrupted search can go on where it was.
//!
//! They are used only for the same search on the same machine, and only for some hours. A search that has ended leaves
//! none, so the next one times everything afresh.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::cache::Cache;
use crate::report::bisection::Step;
use crate::util::files;

const TRUSTED_FOR: Duration = Duration::from_secs(12 * 3600);

pub struct SavedSteps<'a> {
    cache: &'a Cache,
    key: String,
}

impl<'a> SavedSteps<'a> {
    /// `search` describes all that the search's comparisons depend on, apart from their commits and the machine's name.
    pub fn of(cache: &'a Cache, search: &str) -> Self {
        Self { cache, key: format!("{search} on {:?}", rustix::system::uname().nodename()) }
    }

    /// The entry is opened for each use, since the search lets go of the cache between its steps.
    fn folder(&self) -> Result<PathBuf> {
        Ok(self.cache.entry("bisect", self.key.as_bytes())?.path.join("steps"))
    }

    pub fn find(&self, name: &str) -> Option<Step> {
        let path = self.folder().ok()?.join(name);
        let age = path.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        files::read_cached(&path).filter(|_| age < TRUSTED_FOR)
    }

    pub fn save(&self, name: &str, step: &Step) -> Result<()> {
        files::write_atomically(&self.folder()?.join(name), &serde_json::to_vec(step)?)
    }

    pub fn forget(&self) {
        // There is no such folder if nothing was timed.
        let _ = self.folder().map(std::fs::remove_dir_all);
    }
}
