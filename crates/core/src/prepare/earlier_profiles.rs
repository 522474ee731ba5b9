//! Pairs each profile of the merge base with the profile that it has become, so that the report can say what a change
//! does to the gate itself. Nothing is built for this.

use anyhow::Result;
use itertools::Itertools;

use super::base_profile::Search;
use super::resolver::BaselineResolver;
use super::revision::Revision;
use crate::profile::{self, Baseline, ProfileSpec, Source};

/// The profiles of the merge base, as far as they belong to this profile file.
pub struct EarlierProfiles<'a> {
    /// The merge base's name in messages.
    pub label: String,
    pub profiles: Vec<EarlierProfile<'a>>,
}

/// One point of a profile's sweep, as the merge base has it and as the work tree has it.
pub struct EarlierProfile<'a> {
    pub old: ProfileSpec,
    /// This is `None` if the change has deleted it.
    pub new: Option<&'a ProfileSpec>,
}

impl<'a> BaselineResolver<'a> {
    /// Returns `None` if there is no merge base, or if the profile file is as it was there. `given` is the command line's
    /// baseline.
    pub fn earlier_profiles(&self, given: Option<&Baseline>) -> Result<Option<EarlierProfiles<'a>>> {
        let present = self.work_tree.profiles;
        let own_baselines = present.iter().filter_map(|spec| spec.settings.baseline.as_ref());
        let Some(branch) = self.target_branch(given.into_iter().chain(own_baselines)) else { return Ok(None) };
        let Some(merge_base) = self.merge_base(&branch)? else { return Ok(None) };
        let revision = &merge_base.revision;
        if !revision.has_changed(&self.source.full_path().canonicalize()?) {
            return Ok(None);
        }
        let profiles = merge_base.search(&self.work_tree, |search| pair_up(search, present))?;
        Ok(Some(EarlierProfiles { label: revision.label.clone(), profiles }))
    }
}

fn pair_up<'a>(search: &Search, present: &'a [ProfileSpec]) -> Result<Vec<EarlierProfile<'a>>> {
    let mut paired = Vec::new();
    for points in present.chunk_by(|one, next| one.table == next.table) {
        // If the search cannot tell which profile this one was, that profile is listed as deleted.
        let Ok(Some(found)) = search.find(&points[0], present) else { continue };
        for old in found.profiles.iter().filter(|old| old.table == found.spec.table) {
            let new = points.iter().find(|new| new.label() == old.label());
            paired.push(EarlierProfile { old: old.clone(), new });
        }
    }
    let mut accounted_for = moved_out(search.revision, search.source);
    accounted_for.extend(paired.iter().map(|profile| profile.old.table.clone()).dedup());
    let own = search.profiles_of_own_file()?;
    let deleted = own.iter().filter(|old| !accounted_for.contains(&old.table));
    Ok(deleted.map(|old| EarlierProfile { old: old.clone(), new: None }).chain(paired).collect())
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
