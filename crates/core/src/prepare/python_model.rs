//! Makes a Python model of the work tree ready to start.
//!
//! Its worker is the Python on the `PATH`. The model first has a trial run, unless one is cached, which makes any built
//! files that it reads and shows which packages its workers can import in advance.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::candidate::WorkTree;
use super::cargo_variables::CargoVariables;
use crate::backend::LoadError;
use crate::build::{FinishedBuild, Recipe, Recipes, Trial};
use crate::executable::{Environment, Executable};
use crate::launcher::{COMPILER_CACHE_VARIABLE, WorkerSpec};
use crate::profile::{ModelSource, ProfileSpec, PythonCall, Setup};
use crate::protocol::Job;
use crate::protocol::trial::DEVICE_IS_MISSING;
use crate::python::Python;
use crate::util::files;

/// Returns the model's call, with the full path of its folder.
pub fn call_of(model: &ModelSource) -> Result<PythonCall> {
    let call = model.python().context("it is not in Python")?;
    Ok(PythonCall { folder: files::normalised(&std::path::absolute(call.folder.join("."))?), ..call.clone() })
}

impl WorkTree<'_> {
    /// `setup` is the profile's, with its files found. Returns the model with the warnings from making its files.
    pub fn prepare_python(&self, spec: &ProfileSpec, setup: Setup) -> Result<(WorkerSpec, Vec<String>), LoadError> {
        let call = call_of(spec.model())?;
        let mut worker = WorkerSpec::new(self.users_interpreter(&call)?, ModelSource::Python(call), setup);
        let builds = self.try_python(spec, &worker).map_err(|error| {
            let reason = error.to_string().strip_prefix(DEVICE_IS_MISSING).map(str::to_owned);
            reason.map_or(LoadError::Failed(error), LoadError::Unavailable)
        })?;
        worker.imports = builds.iter().flat_map(|build| build.result.reads.imports.clone()).collect();
        Ok((worker, builds.into_iter().filter_map(|build| build.warning).collect()))
    }

    /// Returns the worker that the Python on the user's `PATH` makes.
    pub fn users_interpreter(&self, call: &PythonCall) -> Result<Executable> {
        let folder = Some(&call.folder).filter(|folder| folder.is_dir()).cloned().unwrap_or(self.source.folder());
        self.interpreter(&*self.builder.python(&folder)?, Environment::of_the_shell(), call, folder)
    }

    /// Returns the worker that `python` makes, when it is started with `environment` in `folder`.
    pub fn interpreter(
        &self,
        python: &Python,
        mut environment: Environment,
        call: &PythonCall,
        folder: PathBuf,
    ) -> Result<Executable> {
        let extension = self.backends.python_extension(&ModelSource::Python(call.clone()))?;
        ensure!(
            !python.version.is_empty(),
            "cannot load {}: there is no `python3` or `python` on the PATH, which is {}",
            call.name,
            environment.get("PATH").unwrap_or_default().display()
        );
        environment.set(COMPILER_CACHE_VARIABLE, Some(self.compiler_cache()?.into()));
        Ok(Executable::python(python.executable.clone(), &extension, Some(folder)).with_environment(environment))
    }

    /// Returns the folder in which all workers keep what `torch.compile` makes, so that only the first compiles it.
    fn compiler_cache(&self) -> Result<PathBuf> {
        match std::env::var_os(COMPILER_CACHE_VARIABLE).filter(|folder| !folder.is_empty()) {
            Some(folder) => Ok(std::path::absolute(folder)?),
            None => Ok(self.cache.entry("compiled", b"")?.path),
        }
    }

    /// Makes the trial run of the work tree's model, once in a run. Returns the builds whose files it read, and last
    /// the trial itself.
    pub fn try_python(&self, spec: &ProfileSpec, worker: &WorkerSpec) -> Result<Vec<FinishedBuild>> {
        let trial = self.trial_of(worker)?;
        ensure!(trial.folder.is_dir(), "cannot load {}: there is no folder {}", worker.model, trial.folder.display());
        let recipes = Recipes { needed: vec![trial], all: self.recipes(spec)?.all };
        let variables = CargoVariables::in_work_tree(&self.package())?;
        self.builder.in_work_tree(&recipes, variables.digest(), spec.settings.timeout)
    }

    /// Returns the recipe for the trial run of a worker, whose model has the work tree's paths.
    pub fn trial_of(&self, worker: &WorkerSpec) -> Result<Recipe> {
        let call = call_of(&worker.model)?;
        let job = Job {
            // The workers check the profile's variables and keys, which change nothing that is read.
            model: ModelSource::Python(PythonCall {
                folder: ".".into(),
                must_read: Vec::new(),
                own_keys: Vec::new(),
                ..call.clone()
            }),
            // This one follows `max_time`, which changes nothing that the model reads.
            setup: Setup { longest_generation: Default::default(), ..worker.setup.clone() },
            time_first_run: false,
        };
        let compiler_cache = (COMPILER_CACHE_VARIABLE, self.compiler_cache()?.to_string_lossy().into_owned());
        let point = call.point.iter().map(|(name, value)| format!("{name} {value}"));
        let trial = Trial {
            model: [call.name].into_iter().chain(point).join(" with "),
            job: serde_json::to_string(&job)?,
            extension: self.backends.python_extension(&worker.model)?,
            variables: worker.environment().into_iter().chain([compiler_cache]).collect(),
            given_files: worker.setup.files().iter().map(|path| files::normalised(path)).collect(),
        };
        Ok(Recipe {
            folder: call.folder,
            command: trial.command(),
            sources: Vec::new(),
            outputs: Default::default(),
            trial: Some(Box::new(trial)),
        })
    }
}
