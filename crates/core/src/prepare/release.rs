//! Finds the release that a profile's `drift` is measured against, and makes it ready to start.
//!
//! The release is the revision that `since` names, or the newest tag that matches it. A profile that no such tag has is
//! held to the commit that added it.

use std::rc::Rc;

use anyhow::{Context, Result, anyhow, ensure};

use super::base::PreparedBase;
use super::base_profile::BaseProfile;
use super::earlier_commit::EarlierCommit;
use super::resolved::ResolvedBaseline;
use super::resolver::BaselineResolver;
use crate::cache::Entry;
use crate::launcher::WorkerSpec;
use crate::profile::{Baseline, ProfileSpec};
use crate::util::git_history::short_id;

/// A profile that none of this many of the newest tags has is taken to be newer than all of them.
const TAGS_SEARCHED: usize = 5;

/// A commit, and a profile as that commit has it.
type Release = (Rc<EarlierCommit>, BaseProfile);

impl BaselineResolver<'_> {
    /// Makes a profile's release ready to start. `candidate` is what the method of that name gave for `spec`.
    pub fn release(&self, spec: &ProfileSpec, candidate: &WorkerSpec) -> Result<ResolvedBaseline> {
        let Some((release, old)) = self.find_release(spec)? else {
            return Ok(ResolvedBaseline::New(format!("`{}` is in no commit yet, so it has not drifted", spec.name)));
        };
        let prepared = release.prepare(&self.work_tree, old, spec, candidate).map_err(|error| {
            let advice = "To measure `drift` against a later commit, tag it or name it in `since`";
            anyhow!("cannot compare with {}: {error:#}\n  {advice}", release.revision.label)
        });
        let PreparedBase { sides, info, .. } = prepared?;
        self.with_runtime(ResolvedBaseline::of(sides, info))
    }

    /// Returns the cache entry in which runs note the drift that they measured against the profile's present release.
    pub fn notes_on_drift(&self, spec: &ProfileSpec) -> Result<Entry> {
        let (release, _) = self.find_release(spec)?.context("it has no release")?;
        let key = (self.source.full_path(), &spec.name, self.work_tree.machine, &release.revision.commit);
        self.work_tree.cache.entry("drift", format!("{key:?}").as_bytes())
    }

    /// Returns whether this run is of the branch that changes are merged into, and not of a change to it.
    pub fn is_on_target_branch(&self, spec: &ProfileSpec) -> bool {
        let Ok(git) = self.git() else { return false };
        let current = git.current_branch();
        let is_checked_out = |target: String| match &current {
            Some(current) => target == *current || target.split_once('/').is_some_and(|(_, name)| name == current),
            None => git.merge_base(&target).ok() == git.head(),
        };
        // The command line's baseline is not asked, since CI gives the commit before a push there.
        self.target_branch(&spec.settings.baseline).into_iter().chain(git.default_branch()).any(is_checked_out)
    }

    /// Compares a profile with the merge base, whatever its own `baseline` is. `given` is the command line's baseline.
    pub fn compare_with_target_branch(
        &self,
        spec: &ProfileSpec,
        candidate: &WorkerSpec,
        given: Option<&Baseline>,
    ) -> Result<ResolvedBaseline> {
        let target = self.target_branch(given.into_iter().chain(&spec.settings.baseline));
        self.baseline(spec, candidate, &Baseline::Git(target.context("it is in no repository")?))
    }

    /// Returns `None` if no commit has the profile.
    fn find_release(&self, spec: &ProfileSpec) -> Result<Option<Release>> {
        let git = self.git().context("`drift` is measured against an earlier commit, so it needs a git repository")?;
        if git.head().is_none() {
            return Ok(None);
        }
        let since = spec.settings.since.as_deref();
        let names = match since {
            Some(revision) if !revision.contains(['*', '?', '[']) => vec![revision.to_owned()],
            pattern => git.tags_in_history(pattern.unwrap_or("*"))?,
        };
        if let Some(pattern) = since {
            ensure!(
                !names.is_empty(),
                "`since` is `{pattern}`, and no such tag is in the history of HEAD. \
                 Run `git fetch --tags`, or leave `since` out until the first release"
            );
        }
        for name in names.iter().take(TAGS_SEARCHED) {
            let commit = git.commit(name).context("cannot follow `since`")?;
            if let Some(release) = self.profile_at(spec, &commit, &format!("{name} ({})", short_id(&commit)))? {
                return Ok(Some(release));
            }
        }
        self.commit_that_added(spec)
    }

    fn commit_that_added(&self, spec: &ProfileSpec) -> Result<Option<Release>> {
        let git = self.git()?;
        let file = self.source.full_path();
        let newest_first =
            git.lines(&["--literal-pathspecs", "rev-list", "--first-parent", "HEAD", "--", &file.to_string_lossy()])?;
        let at = |commit: &str| {
            self.profile_at(spec, commit, &format!("the commit that added the profile ({})", short_id(commit)))
        };
        // A commit whose profile cannot be read is no use to compare with, so it counts as lacking it.
        let having_it = newest_first.partition_point(|commit| at(commit).is_ok_and(|found| found.is_some()));
        let Some(commit) = newest_first[..having_it].last() else { return Ok(None) };
        ensure!(
            !git.history_stops_at(commit)?,
            "this clone is too shallow to find the release that `drift` is against; run `git fetch --unshallow --tags`"
        );
        at(commit)
    }

    fn profile_at(&self, spec: &ProfileSpec, commit: &str, label: &str) -> Result<Option<Release>> {
        let earlier = self.earlier_commit(commit, label)?;
        let old = earlier.search(&self.work_tree, |search| search.find_by_name_or_model(spec))?;
        Ok(old.map(|old| (earlier, old)))
    }
}
