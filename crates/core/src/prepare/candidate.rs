//! Makes a profile ready to start as the work tree has it.
//!
//! That means running the `build` commands that make its files, choosing the worker's program, and fetching the runtime
//! that it needs. The result is the candidate, or the baseline where that is another profile. Preparing a git baseline
//! starts from the same builder and programs, so that whatever has not changed is made only once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::cargo_variables::CargoVariables;
use super::onnx_release::LockedOnnxRuntime;
use crate::backend::{Backends, LoadError};
use crate::build::{Builder, FinishedBuild, PathState, Recipe, Recipes};
use crate::cache::Cache;
use crate::executable::Executables;
use crate::formats;
use crate::launcher::{Launcher, WorkerSpec};
use crate::profile::{Fallback, ProfileSpec, Source, split_python_name};
use crate::util::files;
use crate::util::git::Git;
use crate::util::memo::Memo;

/// The setting that error messages suggest for a model that is not in git.
pub const BUILD_EXAMPLE: &str = r#"build = { command = "python3 export.py" }"#;

/// One profile file in the work tree, with all that is needed to prepare its profiles.
pub struct WorkTree<'a> {
    /// The profile file.
    pub source: &'a Source,
    /// All the profiles of that file, including those of other shards.
    pub profiles: &'a [ProfileSpec],
    /// The label of the machine, which selects settings in a profile file.
    pub machine: Option<&'a str>,
    pub launcher: &'a dyn Launcher,
    pub backends: &'a Backends<'a>,
    pub cache: &'a Cache,
    pub executables: Executables,
    pub builder: Builder<'a>,
    /// This function prints the lines that show the progress of builds and downloads.
    pub log: fn(&str),
    /// A lock file can be large, so it is read once in a run.
    pub locked_onnx_runtime: Memo<(), Rc<LockedOnnxRuntime>>,
}

impl WorkTree<'_> {
    /// Makes a profile ready to start. Returns it with the warnings from making its files.
    pub fn prepare(&self, spec: &ProfileSpec) -> Result<(WorkerSpec, Vec<String>), LoadError> {
        let mut warnings: Vec<String> = self.build(spec)?.into_iter().filter_map(|build| build.warning).collect();
        let missing = spec.model().file().filter(|path| !path.exists());
        if missing.and_then(Path::file_name).is_some_and(|name| split_python_name(&name.to_string_lossy()).is_some()) {
            let advice = "A Python model is written as model = { python = \"bench.py:encoder\" }";
            return Err(anyhow!("there is no file {}. {advice}", spec.model()).into());
        }
        if missing.is_some_and(|path| Git(self.source.folder()).ignores(path)) {
            let advice = format!("If a script makes it, say so: {BUILD_EXAMPLE}");
            return Err(anyhow!("{} does not exist, and git ignores it. {advice}", spec.model()).into());
        }
        let mut setup = spec.settings.setup_for_a_worker();
        setup.find_files()?;
        if spec.model().python().is_some() {
            let (worker, more_warnings) = self.prepare_python(spec, setup)?;
            warnings.extend(more_warnings);
            return Ok((worker, warnings));
        }
        let executable = self.executables.get(spec.settings.cargo_profile.as_deref())?;
        let worker = self.with_locked_onnx_runtime(WorkerSpec::new(executable, spec.model().clone(), setup))?;
        self.backends.fetch(&worker.model, &worker.setup, self.log)?;
        Ok((worker, warnings))
    }

    /// Returns the reason to skip a profile, if this machine lacks its device and it has `if_unavailable = "skip"`.
    pub fn why_skipped(&self, spec: &ProfileSpec) -> Option<String> {
        if spec.settings.if_unavailable != Fallback::Skip {
            return None;
        }
        self.backends.missing_device(spec.model(), spec.settings.setup.device)
    }

    /// Returns the folder of the test's Cargo package.
    pub fn package(&self) -> PathBuf {
        let package = std::env::var_os("CARGO_MANIFEST_DIR").and_then(|folder| Path::new(&folder).canonicalize().ok());
        package.unwrap_or_else(|| self.source.folder())
    }

    /// Returns the recipes for a profile of the work tree.
    pub fn recipes(&self, spec: &ProfileSpec) -> Result<Recipes> {
        self.recipes_among(spec, self.profiles, &self.source.folder())
    }

    /// Returns the recipes for a profile of any revision, whose file has `profiles` and lies in `folder`. Skipped
    /// profiles are left out, since an export may need the same device as its profile.
    pub fn recipes_among(&self, spec: &ProfileSpec, profiles: &[ProfileSpec], folder: &Path) -> Result<Recipes> {
        let can_build = |other: &&ProfileSpec| other.settings.build.is_some() && self.why_skipped(other).is_none();
        Recipe::for_profile(spec, &profiles.iter().filter(can_build).collect_vec(), folder)
    }

    /// Makes the files that a profile may read. Each recipe is made once in a run, however often this is called.
    pub fn build(&self, spec: &ProfileSpec) -> Result<Vec<FinishedBuild>> {
        let recipes = self.recipes(spec)?;
        let variables = CargoVariables::in_work_tree(&self.package())?;
        self.builder.in_work_tree(&recipes, variables.digest(), spec.settings.timeout)
    }

    /// Returns the paths that a prepared profile is known to depend on, apart from those that a `build` makes. Some may
    /// be folders, and some are only looked for.
    pub fn paths_read(&self, spec: &ProfileSpec, candidate: &WorkerSpec) -> Result<Vec<PathBuf>> {
        let mut builds = self.build(spec)?;
        if candidate.runs_python() {
            builds.extend(self.try_python(spec, candidate)?);
        }
        let mut paths = candidate.setup.files();
        paths.extend(spec.model().file().into_iter().flat_map(formats::files_of));
        paths.extend(self.executables.known_reads(spec.settings.cargo_profile.as_deref()));
        let mut made = HashSet::new();
        for FinishedBuild { recipe, result, .. } in &builds {
            let is_a_file = |state: &PathState| !matches!(state, PathState::Folder | PathState::Listing(_));
            paths.extend(result.reads.all(recipe).filter(|(_, state)| is_a_file(state)).map(|(path, _)| path));
            made.extend(result.files(recipe).map(|(path, _)| path));
        }
        Ok(paths.iter().map(|path| files::normalised(path)).filter(|path| !made.contains(path)).unique().collect())
    }

    /// Returns what the work tree's Python declarations ask for of ONNX Runtime.
    pub fn locked_onnx_runtime(&self) -> Result<Rc<LockedOnnxRuntime>> {
        self.locked_onnx_runtime.get((), || LockedOnnxRuntime::in_work_tree(&self.source.folder()).map(Rc::new))
    }

    /// Chooses one of the releases that a revision pins, preferring the one in the user's Python.
    pub fn onnx_release(&self, locked: &LockedOnnxRuntime) -> Option<String> {
        locked.release(|| {
            let python = self.builder.python(&self.source.folder()).ok()?;
            Some(python.packages.get("onnxruntime").or(python.packages.get("onnxruntime-gpu"))?.version.clone())
        })
    }

    /// Has an ONNX model run on the release of ONNX Runtime that the work tree locks.
    pub fn with_locked_onnx_runtime(&self, mut worker: WorkerSpec) -> Result<WorkerSpec> {
        if worker.runs_onnx() {
            worker.setup.onnx.locked = self.onnx_release(&*self.locked_onnx_runtime()?);
        }
        Ok(worker)
    }
}
