//! Finds a profile as the merge base declared it, under an earlier name or in another file too.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::differences;
use super::revision::Revision;
use crate::profile::{self, EarlierName, ModelSource, NewMachine, ParseOptions, ProfileSpec, Setup, Source};
use crate::util::display::abridged;
use crate::util::once::Once;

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
    let mut found = Vec::from_iter(OldFile::read(revision, own)?);
    let changed = revision.changes.iter().map(|(path, _)| path);
    for path in changed.filter(|path| *path != own && path.extension().is_some_and(|it| it == "toml")) {
        // A file that git cannot give may be where the profile was. One that is not text is none of ours.
        if !path.is_symlink() && revision.file(path)?.is_some() {
            found.extend(OldFile::read(revision, path).ok().flatten().filter(|file| !file.gone.is_empty()));
        }
    }
    Ok(found)
}

/// Looks for the profiles of one file at the base.
struct Search<'a> {
    revision: &'a Revision,
    source: &'a Source,
    machine: Option<&'a str>,
    files: &'a [OldFile],
}

/// `None` if the profile is new. `profiles` are all those of `source`.
pub fn find(
    revision: &Revision,
    source: &Source,
    spec: &ProfileSpec,
    profiles: &[ProfileSpec],
    machine: Option<&str>,
) -> Result<Option<Counterpart>> {
    let files = revision.profile_files.get((), || old_files(revision, &source.full_path()).map(Rc::new));
    let files = files.with_context(|| format!("cannot read the profiles at {}", revision.label))?;
    let search = Search { revision, source, machine, files: &files };
    match search.by_name(spec) {
        Some((file, table)) => search.under_name(file, table, spec),
        None if spec.settings.renamed_from == Some(EarlierName::None) => Ok(None),
        None => search.by_model(spec).map_or_else(|| search.by_elimination(spec, profiles), |old| Ok(Some(old))),
    }
}

impl Search<'_> {
    fn is_own(&self, file: &OldFile) -> bool {
        file.source.path == self.source.full_path()
    }

    /// The profiles that the base has and that their files no longer do.
    fn gone(&self) -> impl Iterator<Item = (&OldFile, &str)> {
        self.files.iter().flat_map(|file| file.gone.iter().map(move |table| (file, table.as_str())))
    }

    fn under_name(&self, file: &OldFile, table: &str, spec: &ProfileSpec) -> Result<Option<Counterpart>> {
        let unreadable = || format!("cannot read the profiles at {}", self.revision.label);
        let points = file.points(table, self.machine, spec).with_context(unreadable)?;
        let Some((old, note)) = at_point(&points, spec) else { return Ok(None) };
        let renamed = (table != spec.table).then(|| format!("it was the profile `{table}`"));
        let moved = (!self.is_own(file)).then(|| format!("it was in {}", self.revision.name_of(&file.source.path)));
        let notes = [renamed, moved, note].into_iter().flatten().collect();
        let profiles = file.profiles(self.machine)?;
        Ok(Some(Counterpart { spec: old, folder: file.source.folder(), profiles, notes }))
    }

    /// By its own name, or else by its `renamed_from`, which so lapses once the change has merged.
    fn by_name<'b>(&'b self, spec: &'b ProfileSpec) -> Option<(&'b OldFile, &'b str)> {
        let earlier = if let Some(EarlierName::Was(name)) = &spec.settings.renamed_from { Some(name) } else { None };
        [&spec.table].into_iter().chain(earlier).find_map(|table| {
            // A file whose names cannot be read has an error to show.
            let has_name = |file: &&OldFile| match self.is_own(file) {
                true => file.names.is_empty() || file.names.contains(table),
                false => file.gone.contains(table),
            };
            Some((self.files.iter().find(has_name)?, table.as_str()))
        })
    }

    fn by_model(&self, spec: &ProfileSpec) -> Option<Counterpart> {
        let gone = self.gone().filter_map(|(file, table)| self.under_name(file, table, spec).ok()?);
        let same_model = gone.filter(|old| has_same_model(self.revision, old, spec, &self.source.folder()));
        same_model.min_by_key(|old| differences::of_settings(&old.spec, spec).len())
    }

    /// If one profile has gone and one has come, and nothing else accounts for either, they are the same.
    fn by_elimination(&self, spec: &ProfileSpec, profiles: &[ProfileSpec]) -> Result<Option<Counterpart>> {
        let (mut followed, mut arrived) = (Vec::new(), Vec::new());
        for now in profiles.iter().chain([spec]).unique_by(|it| &it.table) {
            let by_name = self.by_name(now).map(|(_, table)| table.to_owned());
            match by_name.or_else(|| Some(self.by_model(now)?.spec.table)) {
                Some(table) => followed.push(table),
                None if now.settings.renamed_from == Some(EarlierName::None) => {}
                None => arrived.push(&now.table),
            }
        }
        // One that cannot be read counts only in the profile file itself, since other files have `[profile]` tables too.
        let could_be_it = |(file, table): &(&OldFile, &str)| {
            !followed.iter().any(|it| it == table)
                && self.under_name(file, table, spec).map_or(self.is_own(file), |old| old.is_some())
        };
        let left = self.gone().filter(could_be_it).collect_vec();
        if let Some(EarlierName::Was(name)) = &spec.settings.renamed_from {
            bail!("`renamed_from` names `{name}`, and {} has no such profile", self.revision.label);
        }
        match (&left[..], &arrived[..]) {
            ([], _) => Ok(None),
            ([(file, table)], [_]) => self.under_name(file, table, spec),
            _ => bail!(
                "`{}` is not at {}, which has {}. If it was renamed, give it `renamed_from = \"{}\"` with its old name. \
                 If it is new, give it `renamed_from = false`",
                spec.table,
                self.revision.label,
                abridged(left.iter().map(|(_, table)| format!("`{table}`"))),
                left[0].1
            ),
        }
    }
}

fn has_same_model(revision: &Revision, old: &Counterpart, now: &ProfileSpec, folder: &Path) -> bool {
    let Some((then, now)) = old.spec.model().file().zip(now.model().file()) else {
        return old.spec.model().rust_name() == now.model().rust_name();
    };
    revision.name_of(then) == revision.name_of(now)
        || then.strip_prefix(&old.folder).is_ok_and(|then| now.strip_prefix(folder) == Ok(then))
        || revision
            .file(then)
            .is_ok_and(|copy| copy.is_some_and(|copy| crate::util::files::have_same_bytes(&copy, now)))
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
        old.settings.setup.optional_dimensions.clone_from(&now.settings.setup.optional_dimensions);
        old.settings.setup.scenario.clone_from(now.scenario());
        old
    };
    let points: Vec<ProfileSpec> = points.into_iter().map(at_this_point).collect();
    let mut old = points.first().filter(|first| points.iter().all(|other| other.model() == first.model()))?.clone();
    let agreed: Option<&Setup> = points.iter().map(|old| &old.settings.setup).all_equal_value().ok();
    old.settings.setup = agreed.unwrap_or(&now.settings.setup).clone();
    Some((old, Some("it has no such point of a sweep, and runs on this one's inputs".to_owned())))
}
