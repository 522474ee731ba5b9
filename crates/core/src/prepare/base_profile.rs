//! Finds a profile as the merge base declared it, so that the baseline runs with its own settings.
//!
//! The change may have renamed the profile or moved it to another file, and must not escape the comparison by that. So
//! the search goes by name, then by model, and then by elimination. If it cannot decide, the error asks for
//! `renamed_from`.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::differences;
use super::revision::Revision;
use crate::profile::{
    self, EarlierName, ModelSource, NewMachine, ParseOptions, ProfileSpec, PythonCall, RoutineCall, Setup, Source,
};
use crate::util::display::abridged;
use crate::util::files;
use crate::util::memo::Memo;

/// A profile file as the base has it. Its paths lead into the work tree.
pub struct BaseProfileFile {
    source: Source,
    /// The names of its profiles' tables. It is empty if the file cannot be parsed.
    names: Vec<String>,
    /// Those of `names` that the work tree's version of the file no longer has.
    gone: Vec<String>,
    /// These are kept by the label of the machine.
    profiles: Memo<Option<String>, Rc<Vec<ProfileSpec>>>,
}

/// A profile as the base has it. Its paths lead into the work tree.
pub struct BaseProfile {
    pub spec: ProfileSpec,
    /// The folder of its profile file.
    pub folder: PathBuf,
    /// All the profiles of that file that can be read.
    pub profiles: Rc<Vec<ProfileSpec>>,
    /// How the profile was found, if not simply under the same name.
    pub notes: Vec<String>,
    /// Whether the base has no such profile, so that the present one stands in for it.
    pub is_borrowed: bool,
}

/// What to take a profile's model for when it is a Rust name. Only the base's own `main` knows which it was.
#[derive(Clone, Copy, PartialEq)]
enum ReadAs {
    Model,
    Routine,
}

impl BaseProfileFile {
    /// Returns `None` if the base has no file at `path`.
    fn read(revision: &Revision, path: &Path) -> Result<Option<Self>> {
        let Some(copy) = revision.file(path)? else { return Ok(None) };
        let source = Source::decode(path, &std::fs::read(copy)?)?;
        let names = profile::names(&source).unwrap_or_default();
        let kept = Source::read(path).ok().and_then(|new| profile::names(&new)).unwrap_or_default();
        let gone = names.iter().filter(|name| !kept.contains(name)).cloned().collect();
        Ok(Some(Self { source, names, gone, profiles: Memo::default() }))
    }

    fn parse(&self, only: Option<&str>, machine: Option<&str>, read_as: ReadAs) -> Result<Vec<ProfileSpec>> {
        let only_routines = read_as == ReadAs::Routine;
        profile::parse(
            &self.source,
            ParseOptions { machine, new_machine: NewMachine::Allow, registered: &[], only, only_routines },
        )
    }

    /// Returns every point of the profile `table`. It is read as a routine if `new`, the work tree's profile, is one,
    /// and otherwise as a model, unless the table rules that out.
    fn points(&self, table: &str, machine: Option<&str>, new: &ProfileSpec) -> Result<Vec<ProfileSpec>> {
        let as_routine = || self.parse(Some(table), machine, ReadAs::Routine);
        let as_model = self.parse(Some(table), machine, ReadAs::Model);
        let has_inputs =
            as_model.as_ref().is_ok_and(|points| points.iter().any(|point| point.settings.setup.inputs.is_some()));
        let is_model = match new.model() {
            ModelSource::Routine(_) => false,
            ModelSource::Rust(_) => has_inputs || new.settings.setup.inputs.is_none(),
            ModelSource::File(_) | ModelSource::Python(_) => has_inputs,
        };
        if is_model { as_model } else { as_routine().or(as_model) }
    }

    /// Returns all the profiles of the file that can be read.
    fn profiles(&self, machine: Option<&str>) -> Result<Rc<Vec<ProfileSpec>>> {
        self.profiles
            .get(machine.map(str::to_owned), || Ok(Rc::new(profile::parse_without_the_harness(&self.source, machine))))
    }
}

/// Returns the base's version of the profile file `own`, and of every other file that has lost profiles since.
pub fn files_to_search(revision: &Revision, own: &Path) -> Result<Vec<BaseProfileFile>> {
    let mut found = Vec::from_iter(BaseProfileFile::read(revision, own)?);
    for path in revision
        .changed_paths()
        .filter(|path| *path != own && path.extension().is_some_and(|extension| extension == "toml"))
    {
        // It is an error if git cannot give a file, since the profile may have been there. A file that is not text is
        // no profile file, and is passed over.
        if !path.is_symlink() && revision.file(path)?.is_some() {
            found.extend(BaseProfileFile::read(revision, path).ok().flatten().filter(|file| !file.gone.is_empty()));
        }
    }
    Ok(found)
}

/// The search for the profiles of one file at the base.
pub struct Search<'a> {
    pub revision: &'a Revision,
    /// The profile file in the work tree.
    pub source: &'a Source,
    pub machine: Option<&'a str>,
    /// What `files_to_search` gave.
    pub files: &'a [BaseProfileFile],
}

/// A profile's table in one of the base's files.
#[derive(Clone, Copy)]
struct Table<'a> {
    file: &'a BaseProfileFile,
    name: &'a str,
}

impl Search<'_> {
    /// Returns `spec` as the base had it, or `None` if it is new. `profiles` are all those of the work tree's file.
    pub fn find(&self, spec: &ProfileSpec, profiles: &[ProfileSpec]) -> Result<Option<BaseProfile>> {
        let may_be_renamed = self.by_name(spec).is_none() && spec.settings.renamed_from != Some(EarlierName::None);
        match self.find_by_name_or_model(spec)? {
            None if may_be_renamed => self.by_elimination(spec, profiles),
            found => Ok(found),
        }
    }

    /// Does the same as `find`, but guesses nothing by elimination. Over many changes, a profile that has gone and one
    /// that has come need have nothing to do with each other.
    pub fn find_by_name_or_model(&self, spec: &ProfileSpec) -> Result<Option<BaseProfile>> {
        match self.by_name(spec) {
            Some(table) => self.read(table, spec),
            None if spec.settings.renamed_from == Some(EarlierName::None) => Ok(None),
            None => Ok(self.by_model(spec)),
        }
    }

    /// Returns the profiles of the base's version of the profile file itself.
    pub fn profiles_of_own_file(&self) -> Result<Rc<Vec<ProfileSpec>>> {
        self.files.iter().find(|file| self.is_own(file)).map_or(Ok(Rc::default()), |file| file.profiles(self.machine))
    }

    /// Returns the `--machine` labels that the base's files mention.
    pub fn machine_labels(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(|file| profile::machine_labels(&file.source))
    }

    /// Whether `file` is the base's version of the profile file itself.
    fn is_own(&self, file: &BaseProfileFile) -> bool {
        file.source.path == self.source.full_path()
    }

    /// Returns the profiles that the base has and that their files no longer do.
    fn gone(&self) -> impl Iterator<Item = Table<'_>> {
        self.files.iter().flat_map(|file| file.gone.iter().map(move |name| Table { file, name }))
    }

    /// Reads the point of `table` that corresponds to `spec`. Returns `None` if no point can stand for it.
    fn read(&self, table: Table, spec: &ProfileSpec) -> Result<Option<BaseProfile>> {
        let Table { file, name } = table;
        let unreadable = || format!("cannot read the profiles at {}", self.revision.label);
        let points = file.points(name, self.machine, spec).with_context(unreadable)?;
        let Some((old, note)) = matching_point(&points, spec) else { return Ok(None) };
        let renamed = (name != spec.table).then(|| format!("it was the profile `{name}`"));
        let moved = (!self.is_own(file)).then(|| format!("it was in {}", self.revision.name_of(&file.source.path)));
        let notes = [renamed, moved, note].into_iter().flatten().collect();
        let profiles = file.profiles(self.machine)?;
        Ok(Some(BaseProfile { spec: old, folder: file.source.folder(), profiles, notes, is_borrowed: false }))
    }

    /// Looks for the profile's own name first, and then for its `renamed_from`. That key therefore has no effect once
    /// the renaming has been merged.
    fn by_name<'b>(&'b self, spec: &'b ProfileSpec) -> Option<Table<'b>> {
        let earlier = if let Some(EarlierName::Was(name)) = &spec.settings.renamed_from { Some(name) } else { None };
        [&spec.table].into_iter().chain(earlier).find_map(|name| {
            // The profile file itself is also taken if it cannot be parsed, so that its error is shown.
            let has_name = |file: &&BaseProfileFile| match self.is_own(file) {
                true => file.names.is_empty() || file.names.contains(name),
                false => file.gone.contains(name),
            };
            Some(Table { file: self.files.iter().find(has_name)?, name })
        })
    }

    /// Looks among the profiles that have gone for one with the same model. Of several, the most alike is taken.
    fn by_model(&self, spec: &ProfileSpec) -> Option<BaseProfile> {
        let gone = self.gone().filter_map(|table| self.read(table, spec).ok()?);
        let same_model = gone.filter(|old| has_same_model(self.revision, old, spec, &self.source.folder()));
        same_model.min_by_key(|old| differences::of_settings(&old.spec, spec).len())
    }

    /// If one profile has gone and one has come, and nothing else accounts for either, they are the same.
    fn by_elimination(&self, spec: &ProfileSpec, profiles: &[ProfileSpec]) -> Result<Option<BaseProfile>> {
        if let Some(EarlierName::Was(name)) = &spec.settings.renamed_from {
            bail!("`renamed_from` names `{name}`, and {} has no such profile", self.revision.label);
        }
        let mut accounted_for = Vec::new();
        let mut arrivals = 0;
        for profile in profiles.iter().chain([spec]).unique_by(|profile| &profile.table) {
            let by_name = self.by_name(profile).map(|table| table.name.to_owned());
            match by_name.or_else(|| Some(self.by_model(profile)?.spec.table)) {
                Some(name) => accounted_for.push(name),
                None if profile.settings.renamed_from == Some(EarlierName::None) => {}
                None => arrivals += 1,
            }
        }
        // A table that cannot be read counts only in the profile file itself, since Cargo.toml has `[profile]` too.
        let could_be_it = |table: &Table| {
            !accounted_for.iter().any(|name| name == table.name)
                && self.read(*table, spec).map_or(self.is_own(table.file), |old| old.is_some())
        };
        let departures = self.gone().filter(could_be_it).collect_vec();
        match departures[..] {
            [] => Ok(None),
            [only] if arrivals == 1 => self.read(only, spec),
            [first, ..] => bail!(
                "`{}` is not at {}, which has {}. If it was renamed, give it `renamed_from = \"{}\"` with its old name. \
                 If it is new, give it `renamed_from = false`",
                spec.table,
                self.revision.label,
                abridged(departures.iter().map(|table| format!("`{}`", table.name))),
                first.name
            ),
        }
    }
}

/// Whether two profiles name the same code, or a model file with the same path or the same bytes. `folder` holds
/// the profile file of `new`, and a path relative to the profile file counts too.
fn has_same_model(revision: &Revision, old: &BaseProfile, new: &ProfileSpec, folder: &Path) -> bool {
    let Some((old_file, new_file)) = old.spec.model().file().zip(new.model().file()) else {
        return old.spec.model().code_name() == new.model().code_name();
    };
    let has_same_bytes = |copy: PathBuf| files::have_same_bytes(&copy, new_file);
    revision.name_of(old_file) == revision.name_of(new_file)
        || old_file.strip_prefix(&old.folder).is_ok_and(|relative| new_file.strip_prefix(folder) == Ok(relative))
        || revision.file(old_file).is_ok_and(|copy| copy.is_some_and(has_same_bytes))
}

/// Returns the base's point of a sweep that corresponds to `new`, with a note if it had to be made up.
///
/// A point that the base lacks takes the settings on which all of the base's points agree, and otherwise those of
/// `new`. There is none if the base's points have different models.
fn matching_point(points: &[ProfileSpec], new: &ProfileSpec) -> Option<(ProfileSpec, Option<String>)> {
    let points = points.iter().filter(|old| old.scenario().phase() == new.scenario().phase()).collect_vec();
    if let Some(same) = points.iter().copied().find(|old| old.sweep == new.sweep) {
        return Some((same.clone(), None));
    }
    let at_this_point = |old: &ProfileSpec| {
        let mut old = old.clone();
        if let Some(
            ModelSource::Routine(RoutineCall { point, must_read, .. })
            | ModelSource::Python(PythonCall { point, must_read, .. }),
        ) = &mut old.settings.model
        {
            point.clone_from(&new.sweep);
            must_read.clear();
        }
        old.settings.setup.inputs.clone_from(&new.settings.setup.inputs);
        old.settings.setup.dimensions.clone_from(&new.settings.setup.dimensions);
        old.settings.setup.optional_dimensions.clone_from(&new.settings.setup.optional_dimensions);
        old.settings.setup.scenario.clone_from(new.scenario());
        old
    };
    let points: Vec<ProfileSpec> = points.into_iter().map(at_this_point).collect();
    let mut old = points.first().filter(|first| points.iter().all(|other| other.model() == first.model()))?.clone();
    let agreed: Option<&Setup> = points.iter().map(|old| &old.settings.setup).all_equal_value().ok();
    old.settings.setup = agreed.unwrap_or(&new.settings.setup).clone();
    Some((old, Some("it has no such point of a sweep, and runs on this one's inputs".to_owned())))
}
