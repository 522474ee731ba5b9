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

    /// Returns the latest commits of the branch that this change is to be merged into, from the merge base backwards.
    pub fn history_of_target_branch(&self, spec: &ProfileSpec, given: Option<&Baseline>) -> Result<Vec<String>> {
        let git = self.git()?;
        let target = self.target_branch(given.into_iter().chain(&spec.settings.baseline));
        let merge_base = git.merge_base(&target.context("it is in no repository")?)?;
        git.lines(&["rev-list", "--first-parent", "--max-count=1000", &merge_base, "--"])
    }

    /// Returns whether this run is of the branch that changes are merged into, and not of a change to it.
    pub fn is_on_target_branch(&self, spec: &ProfileSpec) -> bool {
        let Ok(git) = self.git() else { return false };
        let current = git.current_branch();
        let is_checked_out = |target: String| match &current {
            Some(current) => git.without_remote(&target) == current,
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
            pattern => git.nearest_tags(pattern.unwrap_or("*"))?,
        };
        if let Some(pattern) = since {
            ensure!(
                !names.is_empty(),
                "`since` is `{pattern}`, and no such tag is in the history of HEAD. \
                 Run `git fetch --tags`, or leave `since` out until the first release"
            );
        }
        for name in &names {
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
        // Every TOML file is followed, since the profile may have been in another.
        let paths = [":(top)*.toml", &format!(":(literal){}", file.display())];
        let newest_first = git.lines(&[&["rev-list", "--first-parent", "HEAD", "--"], &paths[..]].concat())?;
        let at = |commit: &str| {
            self.profile_at(spec, commit, &format!("the commit that added the profile ({})", short_id(commit)))
        };
        // A commit whose file has a mistake is no use to compare with, but the profile may be older than it.
        let having_it = newest_first.partition_point(|commit| !matches!(at(commit), Ok(None)));
        let Some(release) = newest_first[..having_it].iter().rev().find_map(|commit| at(commit).ok()?) else {
            return Ok(None);
        };
        ensure!(
            !git.history_stops_at(&release.0.revision.commit)?,
            "this clone is too shallow to find the release that `drift` is against; run `git fetch --unshallow --tags`"
        );
        Ok(Some(release))
    }

    fn profile_at(&self, spec: &ProfileSpec, commit: &str, label: &str) -> Result<Option<Release>> {
        let earlier = self.earlier_commit(commit, label)?;
        let old = earlier.search(&self.work_tree, |search| search.find_by_name_or_model(spec))?;
        Ok(old.map(|old| (earlier, old)))
    }
}
