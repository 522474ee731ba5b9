//! Finds the side that a profile's `baseline` stands for, and how it differs from the model's.

mod base;
mod checkout;
mod code;
mod counterpart;
mod differences;
mod ignored_files;
mod onnx_release;
mod revision;
mod runtime;
mod script_pins;
mod toolchain;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use crate::backend::{Backends, Unavailable};
use crate::build::{Builder, Built, Recipe, Recipes};
use crate::cache::Cache;
use crate::executable::Executables;
use crate::formats;
use crate::launcher::{Launcher, WorkerSpec};
use crate::model::Sides;
use crate::profile::{
    self, Baseline, DType, Fallback, Load, ModelSource, NewMachine, ParseOptions, ProfileSpec, Source,
};
use crate::util::display::abridged;
use crate::util::files::{self, is_same_file};
use crate::util::git::Git;
use crate::util::once::Once;
use base::Base;
use onnx_release::LockedRuntime;
use revision::Revision;

/// What there is to say of a baseline.
#[derive(Clone, Default)]
pub struct BaselineInfo {
    /// Where it came from.
    pub label: String,
    /// Between it and the model, besides the bytes of the model's file.
    pub differences: Vec<String>,
    /// What a reader of a failure might not expect of it.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub if_it_fails: Option<&'static str>,
}

pub enum ResolvedBaseline {
    /// The model and its baseline.
    Pair(Box<Sides<WorkerSpec>>, BaselineInfo),
    /// It has the model's bytes, settings and code.
    Same(BaselineInfo),
    /// The profile did not exist at the base.
    New(String),
}

impl ResolvedBaseline {
    fn of(mut model: WorkerSpec, mut baseline: WorkerSpec, mut about: BaselineInfo) -> Self {
        let (own, theirs) = (model.setup.scenario.load, &mut baseline.setup.scenario.load);
        let paired = own.and(*theirs).map(|load| Load { rate: own.and_then(|own| own.rate), ..load });
        if theirs.is_some_and(|load| paired.is_none_or(|paired| paired.rate.is_none() && load.rate.is_some())) {
            about.warnings.push(
                "a pair's requests arrive as the model's do, so the baseline runs without its own `load` or `rate`"
                    .to_owned(),
            );
        }
        *theirs = paired;
        about.differences.extend(differences::of_onnx_runtime(&baseline, &model));
        let same_program = model.executable == baseline.executable;
        let same_model = match (&model.model, &baseline.model) {
            (ModelSource::File(one), ModelSource::File(other)) => formats::are_same_files(one, other),
            // Any other difference between them has been listed.
            (one, other) => one.rust_name() == other.rust_name(),
        };
        if same_program && same_model && about.differences.is_empty() {
            return Self::Same(about);
        }
        (model.fixed_addresses, baseline.fixed_addresses) = (same_program, same_program);
        Self::Pair(Box::new(Sides { candidate: model, baseline }), about)
    }
}

/// Makes the sides of one file's profiles ready to start. That can take minutes, so it is not for under the machine's lock.
pub struct BaselineResolver<'a> {
    pub source: &'a Source,
    /// All of the file's, those of other shards too.
    profiles: &'a [ProfileSpec],
    machine: Option<&'a str>,
    pub launcher: &'a dyn Launcher,
    backends: &'a Backends<'a>,
    executables: Executables,
    builder: Builder<'a>,
    cache: &'a Cache,
    say: fn(&str),
    revisions: Once<String, Option<Rc<Revision>>>,
    locked_runtime: Once<(), Rc<LockedRuntime>>,
}

impl<'a> BaselineResolver<'a> {
    /// `say` takes the lines that show a build's progress.
    pub fn new(
        launcher: &'a dyn Launcher,
        backends: &'a Backends<'a>,
        cache: &'a Cache,
        source: &'a Source,
        profiles: &'a [ProfileSpec],
        machine: Option<&'a str>,
        say: fn(&str),
    ) -> Self {
        let (executables, builder) = (Executables::new(say), Builder::new(cache, say));
        Self {
            source,
            profiles,
            machine,
            launcher,
            backends,
            executables,
            builder,
            cache,
            say,
            revisions: Once::default(),
            locked_runtime: Once::default(),
        }
    }

    /// The folder of the test's package.
    fn package(&self) -> PathBuf {
        let package = std::env::var_os("CARGO_MANIFEST_DIR").and_then(|folder| Path::new(&folder).canonicalize().ok());
        package.unwrap_or_else(|| self.source.folder())
    }

    /// Those that make what `spec` may read in the work tree.
    pub fn recipes(&self, spec: &ProfileSpec) -> Result<Vec<Recipe>> {
        Ok(self.recipes_among(spec, self.profiles, &self.source.folder())?.needed)
    }

    /// Makes those, once in a run.
    fn build(&self, spec: &ProfileSpec) -> Result<Vec<(Recipe, Built)>> {
        let recipes = self.recipes_among(spec, self.profiles, &self.source.folder())?;
        self.builder.in_work_tree(&recipes, runtime::present_variables(&self.package())?, spec.settings.timeout)
    }

    /// What the work tree asks for of ONNX Runtime. A lock file can be large, so it is read once in a run.
    fn locked_runtime(&self) -> Result<Rc<LockedRuntime>> {
        self.locked_runtime.get((), || LockedRuntime::in_work_tree(&self.source.folder()).map(Rc::new))
    }

    fn release_of(&self, locked: &LockedRuntime) -> Option<String> {
        locked.release(|| {
            let python = self.builder.python(&self.source.folder()).ok()?;
            Some(python.packages.get("onnxruntime").or(python.packages.get("onnxruntime-gpu"))?.version.clone())
        })
    }

    /// Has a side that is an ONNX model run on the release that the work tree locks.
    fn with_locked_runtime(&self, mut side: WorkerSpec) -> Result<WorkerSpec> {
        if side.runs_onnx() {
            side.setup.onnx.locked = self.release_of(&*self.locked_runtime()?);
        }
        Ok(side)
    }

    /// An export may need the device that its profile does.
    fn recipes_among(&self, spec: &ProfileSpec, profiles: &[ProfileSpec], folder: &Path) -> Result<Recipes> {
        let building = profiles.iter().filter(|it| it.settings.build.is_some() && self.why_skipped(it).is_none());
        Recipe::for_profile(spec, &building.collect::<Vec<_>>(), folder)
    }

    /// For a profile that may do without its device, and must.
    pub fn why_skipped(&self, spec: &ProfileSpec) -> Option<String> {
        let missing = || self.backends.missing_device(spec.model(), spec.settings.setup.device);
        (spec.settings.if_unavailable == Fallback::Skip).then(missing)?
    }

    /// A profile in the work tree, and the warnings from making its files.
    pub fn model(&self, spec: &ProfileSpec) -> Result<(WorkerSpec, Vec<String>)> {
        let missing = || spec.model().file().filter(|path| !path.exists());
        if let Some(reason) =
            (spec.settings.build.is_some() || missing().is_some()).then(|| self.why_skipped(spec)).flatten()
        {
            bail!(Unavailable(reason));
        }
        let warnings = self.build(spec)?.into_iter().filter_map(|(_, built)| built.warning).collect();
        if missing().is_some_and(|path| Git(self.source.folder()).ignores(path)) {
            bail!("{} does not exist, and git ignores it. If a script makes it, say so: {BUILD_EXAMPLE}", spec.model());
        }
        let executable = self.executables.get(spec.settings.cargo_profile.as_deref())?;
        let (model, mut setup) = (spec.model().clone(), spec.settings.setup_for_a_worker());
        setup.find_files()?;
        let side = self.with_locked_runtime(WorkerSpec { executable, model, setup, fixed_addresses: false })?;
        self.backends.fetch(&side.model, &side.setup, self.say)?;
        Ok((side, warnings))
    }

    /// `model` is the side of `spec`.
    pub fn baseline(&self, spec: &ProfileSpec, model: &WorkerSpec, baseline: &Baseline) -> Result<ResolvedBaseline> {
        let found = self.find(spec, model, baseline)?;
        if let ResolvedBaseline::Pair(sides, _) = &found {
            self.backends.fetch(&sides.baseline.model, &sides.baseline.setup, self.say)?;
        }
        Ok(found)
    }

    fn find(&self, spec: &ProfileSpec, model: &WorkerSpec, baseline: &Baseline) -> Result<ResolvedBaseline> {
        match baseline {
            Baseline::File(path) => self.in_file(model, path, None, None),
            Baseline::Dir(folder) => {
                let source =
                    model.setup.compiled_from.as_ref().and_then(|it| it.strip_prefix(self.source.folder()).ok());
                let source = source.map(|it| folder.join(it)).filter(|it| it.exists());
                self.in_file(model, &self.under(folder, spec)?, source, self.dtype_under(folder, spec))
            }
            Baseline::Profile(name) => self.other_profile(spec, model, name),
            Baseline::Git(name) => match self.at_merge_base(spec, name)? {
                Ok((revision, old)) => Base::new(self, &revision, old, spec)?
                    .compare_with(model)
                    .with_context(|| format!("cannot compare with {}", revision.label)),
                Err(reason) => Ok(ResolvedBaseline::New(reason)),
            },
        }
    }

    /// Why a profile has no baseline yet, as far as that can be told without building anything.
    pub fn why_new(&self, spec: &ProfileSpec, baseline: &Baseline) -> Option<String> {
        let Baseline::Git(name) = baseline else { return None };
        self.at_merge_base(spec, name).ok()?.err()
    }

    /// The inner error says that the profile is new.
    fn at_merge_base(
        &self,
        spec: &ProfileSpec,
        name: &str,
    ) -> Result<Result<(Rc<Revision>, counterpart::Counterpart), String>> {
        let open = || Ok(Revision::merge_base(&self.source.folder(), name, self.cache)?.map(Rc::new));
        let Some(revision) = self.revisions.get(name.to_owned(), open)? else {
            return Ok(Err(format!("`{}` is new, since the repository has no commits yet", spec.name)));
        };
        let old = counterpart::find(&revision, self.source, spec, self.profiles, self.machine)?;
        Ok(old
            .map(|old| (Rc::clone(&revision), old))
            .ok_or_else(|| format!("`{}` is new since {}", spec.name, revision.label)))
    }

    fn under(&self, folder: &Path, spec: &ProfileSpec) -> Result<PathBuf> {
        let Some(model) = spec.model().file() else {
            bail!("a model written in Rust has no file to look up; give it a baseline in git, or another profile")
        };
        let relative = model.strip_prefix(self.source.folder());
        let path = folder.join(relative.context("a baseline folder needs the `model` to be a relative path")?);
        // Enough `..` in the model's path leads back out of the folder.
        ensure!(
            !is_same_file(&path, model),
            "under {}, the model's relative path leads to the model itself",
            folder.display()
        );
        Ok(path)
    }

    /// Of a sweep, it takes the point that agrees with that of `spec`.
    fn other_profile(&self, spec: &ProfileSpec, model: &WorkerSpec, name: &str) -> Result<ResolvedBaseline> {
        let table = name.split("::").next().unwrap_or_default();
        let points = || self.profiles.iter().filter(|other| other.table == table);
        let phase = spec.scenario().phase();
        let agrees =
            |other: &&ProfileSpec| other.sweep.iter().all(|(variable, value)| spec.sweep.get(variable) == Some(value));
        let in_phase = phase.map(|phase| format!("{name}::{}", phase.name()));
        let named = points().find(|other| other.name == name || Some(&other.name) == in_phase.as_ref());
        let agrees = |other: &&ProfileSpec| agrees(other) && other.scenario().phase() == phase;
        let Some(other) = named.or_else(|| points().filter(|_| name == table).find(agrees)) else {
            ensure!(points().next().is_some(), "the baseline `{table}` does not exist on this machine");
            bail!(
                "the baseline `{name}` has no point to match this one; name one of {}",
                abridged(points().map(|it| &it.name))
            )
        };
        let label = format!("the profile `{}`", other.name);
        ensure!(
            other.scenario().phase() == phase,
            "{label} is in another phase of `generate`, so its runs are not like these"
        );
        ensure!(other.name != spec.name, ITSELF);
        let (baseline, warnings) = self.model(other).with_context(|| format!("cannot compare with {label}"))?;
        let about = BaselineInfo {
            label,
            differences: differences::of_settings(other, spec),
            warnings,
            ..BaselineInfo::default()
        };
        Ok(ResolvedBaseline::of(model.clone(), baseline, about))
    }

    /// The `dtype` that the profile has in the copy of its file under `folder`, if there is one.
    fn dtype_under(&self, folder: &Path, spec: &ProfileSpec) -> Option<DType> {
        let copy = Source::read(&folder.join(self.source.path.file_name()?)).ok()?;
        let (machine, only) = (self.machine, Some(spec.table.as_str()));
        let options = ParseOptions { machine, only, new_machine: NewMachine::Allow, ..ParseOptions::default() };
        profile::parse(&copy, options).ok()?.into_iter().find(|old| old.name == spec.name)?.settings.setup.dtype
    }

    /// It runs under the model's settings, but with its own `compiled_from` and `dtype`.
    fn in_file(
        &self,
        model: &WorkerSpec,
        path: &Path,
        compiled_from: Option<PathBuf>,
        dtype: Option<DType>,
    ) -> Result<ResolvedBaseline> {
        let label = files::shortened(path).display().to_string();
        ensure!(path.exists(), "the baseline {label} does not exist");
        let is_cast_alike = dtype == model.setup.dtype;
        ensure!(!(is_cast_alike && model.model.file().is_some_and(|own| is_same_file(own, path))), ITSELF);
        let may_be_a_package =
            |archive: &Path| path.extension() == Some("pt2".as_ref()) && !is_same_file(archive, path);
        let unsourced = model.setup.compiled_from.as_deref().is_some_and(may_be_a_package) && compiled_from.is_none();
        let about = BaselineInfo {
            label,
            differences: differences::of_dtype(dtype, model.setup.dtype).into_iter().collect(),
            warnings: unsourced.then(|| ARCHIVE_IS_THE_MODELS.to_owned()).into_iter().collect(),
            ..BaselineInfo::default()
        };
        let mut baseline = WorkerSpec { model: ModelSource::File(path.to_owned()), ..model.clone() };
        baseline.setup.inputs_from = model.setup.compiled_from.as_deref().or(model.model.file()).map(Path::to_owned);
        (baseline.setup.compiled_from, baseline.setup.dtype) = (compiled_from, dtype);
        Ok(ResolvedBaseline::of(model.clone(), self.with_locked_runtime(baseline)?, about))
    }
}

const BUILD_EXAMPLE: &str = r#"build = { command = "python3 export.py" }"#;
const ITSELF: &str =
    "`baseline` names the model itself, so no comparison with it could fail; name another, or set this budget to false";
const ARCHIVE_IS_THE_MODELS: &str = "`compiled_from` is the model's alone; to see inside a compiled baseline, \
    give it a profile with its own, and use baseline = { profile = \"NAME\" }";
