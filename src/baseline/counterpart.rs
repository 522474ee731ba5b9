//! Finds a profile as the merge base declared it, under an earlier name or in another file too.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::differences;
use super::revision::Revision;
use crate::once::Once;
use crate::profile::{self, ModelSource, NewMachine, ParseOptions, ProfileSpec, Setup, Source};

/// A profile file at the base. Its paths lead into the work tree.
pub struct OldFile {
    pub source: Source,
    names: Vec<String>,
    /// Those of `names` that the file no longer has.
    gone: Vec<String>,
    profiles: Once<(), Rc<Vec<ProfileSpec>>>,
}

pub struct Counterpart {
    pub spec: ProfileSpec,
    pub folder: PathBuf,
    /// All of its file's that can be read.
    pub profiles: Rc<Vec<ProfileSpec>>,
    /// How it was found, where that is not plain.
    pub notes: Vec<String>,
}

impl OldFile {
    fn read(revision: &Revision, path: &Path) -> Result<Option<Self>> {
        let Some(copy) = revision.file(path)? else { return Ok(None) };
        let source = Source::decode(path, &std::fs::read(copy)?)?;
        let names = profile::names(&source).unwrap_or_default();
        let kept = Source::read(path).ok().and_then(|now| profile::names(&now)).unwrap_or_default();
        let gone = names.iter().filter(|name| !kept.contains(name)).cloned().collect();
        Ok(Some(Self { source, names, gone, profiles: Once::default() }))
    }

    fn parse(&self, only: Option<&str>, machine: Option<&str>, only_routines: bool) -> Result<Vec<ProfileSpec>> {
        profile::parse(
            &self.source,
            ParseOptions { machine, new_machine: NewMachine::Allow, registered: &[], only, only_routines },
        )
    }

    /// Only the base's `main` knows whether a name is a routine's. It is what it is in `now`, unless the table rules that out.
    fn points(&self, table: &str, machine: Option<&str>, now: &ProfileSpec) -> Result<Vec<ProfileSpec>> {
        let as_routine = || self.parse(Some(table), machine, true);
        let as_model = self.parse(Some(table), machine, false);
        let has_inputs =
            as_model.as_ref().is_ok_and(|points| points.iter().any(|it| it.settings.setup.inputs.is_some()));
        let is_model = match now.model() {
            ModelSource::Routine(_) => false,
            ModelSource::Rust(_) => has_inputs || now.settings.setup.inputs.is_none(),
            ModelSource::File(_) => has_inputs,
        };
        if is_model { as_model } else { as_routine().or(as_model) }
    }

    fn profiles(&self, machine: Option<&str>) -> Result<Rc<Vec<ProfileSpec>>> {
        let alone =
            |name: &String| self.parse(Some(name), machine, false).or_else(|_| self.parse(Some(name), machine, true));
        let one_by_one = |_| self.names.iter().flat_map(alone).flatten().collect();
        self.profiles.get((), || Ok(Rc::new(self.parse(None, machine, false).unwrap_or_else(one_by_one))))
    }
}

/// The present file's earlier self, and the others that have lost profiles since.
fn old_files(revision: &Revision, own: &Path) -> Result<Vec<OldFile>> {
    let changed = revision.changes.iter().map(|(path, _)| path);
    let others = changed.filter(|path| *path != own && path.extension().is_some_and(|it| it == "toml"));
    let others = others.filter_map(|path| OldFile::read(revision, path).ok()?).filter(|file| !file.gone.is_empty());
    Ok(OldFile::read(revision, own)?.into_iter().chain(others).collect())
}

/// `None` if the profile is new.
pub fn find(
    revision: &Revision,
    source: &Source,
    spec: &ProfileSpec,
    machine: Option<&str>,
) -> Result<Option<Counterpart>> {
    let own = source.full_path();
    let unreadable = || format!("cannot read the profiles at {}", revision.label);
    let files = revision.profile_files.get((), || old_files(revision, &own).map(Rc::new)).with_context(unreadable)?;
    let under_name = |file: &OldFile, table: &str| {
        let Some((old, note)) = at_point(&file.points(table, machine, spec)?, spec) else { return Ok(None) };
        let renamed = (table != spec.table).then(|| format!("it was the profile `{table}`"));
        let moved = (file.source.path != own).then(|| format!("it was in {}", revision.name_of(&file.source.path)));
        let notes = [renamed, moved, note].into_iter().flatten().collect();
        Ok(Some(Counterpart { spec: old, folder: file.source.folder(), profiles: file.profiles(machine)?, notes }))
    };
    // A file whose names cannot be read has an error to show.
    let has_name = |file: &&OldFile| match file.source.path == own {
        true => file.names.is_empty() || file.names.contains(&spec.table),
        false => file.gone.contains(&spec.table),
    };
    if let Some(file) = files.iter().find(has_name) {
        return under_name(file, &spec.table).map_err(|error: anyhow::Error| error.context(unreadable()));
    }
    let gone = files.iter().flat_map(|file| file.gone.iter().filter_map(|table| under_name(file, table).ok()?));
    let same_model = gone.filter(|old| has_same_model(revision, old, spec, &source.folder()));
    Ok(same_model.min_by_key(|old| differences::of_settings(&old.spec, spec).len()))
}

fn has_same_model(revision: &Revision, old: &Counterpart, now: &ProfileSpec, folder: &Path) -> bool {
    let Some((then, now)) = old.spec.model().file().zip(now.model().file()) else {
        return old.spec.model().rust_name() == now.model().rust_name();
    };
    revision.name_of(then) == revision.name_of(now)
        || then.strip_prefix(&old.folder).is_ok_and(|then| now.strip_prefix(folder) == Ok(then))
        || revision.file(then).is_ok_and(|copy| copy.is_some_and(|copy| crate::files::have_same_bytes(&copy, now)))
}

/// A point that the base lacks takes what all of the base's points agree on, and the rest from `now`.
fn at_point(points: &[ProfileSpec], now: &ProfileSpec) -> Option<(ProfileSpec, Option<String>)> {
    let points = points.iter().filter(|old| old.scenario().phase() == now.scenario().phase()).collect_vec();
    if let Some(same) = points.iter().copied().find(|old| old.sweep == now.sweep) {
        return Some((same.clone(), None));
    }
    let at_this_point = |old: &ProfileSpec| {
        let mut old = old.clone();
        if let Some(ModelSource::Routine(call)) = &mut old.settings.model {
            (call.point, call.must_read) = (now.sweep.clone(), Vec::new());
        }
        old.settings.setup.inputs.clone_from(&now.settings.setup.inputs);
        old.settings.setup.dimensions.clone_from(&now.settings.setup.dimensions);
        old.settings.setup.scenario.clone_from(now.scenario());
        old
    };
    let points: Vec<ProfileSpec> = points.into_iter().map(at_this_point).collect();
    let mut old = points.first().filter(|first| points.iter().all(|other| other.model() == first.model()))?.clone();
    let agreed: Option<&Setup> = points.iter().map(|old| &old.settings.setup).all_equal_value().ok();
    old.settings.setup = agreed.unwrap_or(&now.settings.setup).clone();
    Some((old, Some("it has no such point of a sweep, and runs on this one's inputs".to_owned())))
}
