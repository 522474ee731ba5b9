//! Pairs each profile of the merge base with the profile that it has become, so that the report can say what a change
//! does to the gate itself. Nothing is built for this.

use anyhow::Result;
use itertools::Itertools;

use super::base_profile::Search;
use super::resolver::BaselineResolver;
use super::revision::Revision;
use crate::profile::{self, Baseline, ProfileSpec, Source};

/// The profiles of the merge base, as far as they belong to this profile file.
pub struct EarlierProfiles {
    /// The merge base's name in messages.
    pub label: String,
    /// The profiles as a machine without a label has them, and then as each labelled machine does.
    pub by_machine: Vec<(Option<String>, Vec<EarlierProfile>)>,
    /// The names of the profiles that the work tree's file has, for any machine.
    pub present_names: Vec<String>,
}

/// One point of a profile's sweep, as the merge base has it and as the work tree has it.
pub struct EarlierProfile {
    pub old: ProfileSpec,
    /// This is `None` if it is no longer checked.
    pub new: Option<ProfileSpec>,
}

impl BaselineResolver<'_> {
    /// Returns `None` if there is no merge base, or if the profile file is as it was there. `given` is the command line's
    /// baseline.
    pub fn earlier_profiles(&self, given: Option<&Baseline>) -> Result<Option<EarlierProfiles>> {
        let present = self.work_tree.profiles;
        let own_baselines = present.iter().filter_map(|spec| spec.settings.baseline.as_ref());
        let Some(branch) = self.target_branch(given.into_iter().chain(own_baselines)) else { return Ok(None) };
        let Some(merge_base) = self.merge_base(&branch)? else { return Ok(None) };
        let revision = &merge_base.revision;
        if !revision.has_changed(&self.source.full_path().canonicalize()?) {
            return Ok(None);
        }
        // Every machine is looked at, since the same change may have removed the job that runs on one.
        let by_machine = merge_base.search(&self.work_tree, |search| {
            let labels = search.machine_labels().chain(profile::machine_labels(self.source)).unique().map(Some);
            let on_machine = |label: Option<String>| {
                let profiles = pair_up(&Search { machine: label.as_deref(), ..*search })?;
                Ok((label, profiles))
            };
            [None].into_iter().chain(labels).map(on_machine).collect()
        })?;
        let present_names = profile::names(self.source).unwrap_or_default();
        Ok(Some(EarlierProfiles { label: revision.label.clone(), by_machine, present_names }))
    }
}

fn pair_up(search: &Search) -> Result<Vec<EarlierProfile>> {
    let present = profile::parse_without_the_harness(search.source, search.machine);
    let mut paired = Vec::new();
    for points in present.chunk_by(|one, next| one.table == next.table) {
        // If the search cannot tell which profile this one was, that profile is listed as deleted.
        let Ok(Some(found)) = search.find(&points[0], &present) else { continue };
        for old in found.profiles.iter().filter(|old| old.table == found.spec.table) {
            paired.push(EarlierProfile { old: old.clone(), new: successor(old, points).cloned() });
        }
    }
    let mut accounted_for = moved_out(search.revision, search.source);
    accounted_for.extend(paired.iter().map(|profile| profile.old.table.clone()).dedup());
    let own = search.profiles_of_own_file()?;
    let deleted = own.iter().filter(|old| !accounted_for.contains(&old.table));
    Ok(deleted.map(|old| EarlierProfile { old: old.clone(), new: None }).chain(paired).collect())
}

/// Returns the first of `points` that has all the values which `old` has. The sweep may have gained a variable.
fn successor<'a>(old: &ProfileSpec, points: &'a [ProfileSpec]) -> Option<&'a ProfileSpec> {
    points.iter().find(|new| {
        new.scenario().phase() == old.scenario().phase()
            && old.sweep.iter().all(|(variable, value)| new.sweep.get(variable) == Some(value))
    })
}

/// Returns the names of the profiles that the change has added to other profile files than `own`.
fn moved_out(revision: &Revision, own: &Source) -> Vec<String> {
    let names_in =
        |path: &std::path::Path| Source::read(path).ok().as_ref().and_then(profile::names).unwrap_or_default();
    let others = revision.changed_paths().filter(|path| **path != own.full_path());
    let mut added = Vec::new();
    for path in others.filter(|path| path.extension().is_some_and(|extension| extension == "toml")) {
        let earlier = revision.file(path).ok().flatten().map(|copy| names_in(&copy)).unwrap_or_default();
        added.extend(names_in(path).into_iter().filter(|name| !earlier.contains(name)));
    }
    added
}
