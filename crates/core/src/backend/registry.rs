//! The list of the back ends in this build, and the choice among them. The rest of the harness asks its questions here,
//! and each is passed to the back end that runs the model in question. If none does, the error says which feature or
//! registration is missing.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::input_lending::{InputLender, LentInputs};
use super::load_error::LoadError;
use super::python::{ImportStep, PythonExtension, WHEEL};
use super::runtime::{Backend, NOT_A_PACKAGE, Runtime};
use crate::formats::onnx::is_onnx;
use crate::profile::{DeviceChoice, ModelSource, RoutineCall, RustKind, Setup};
use crate::util::display::did_you_mean;

/// Every back end of this build. A model goes to the first one that can run it.
#[derive(Default)]
pub struct Backends<'a>(pub Vec<&'a dyn Backend>);

impl Backends<'_> {
    fn all(&self) -> impl Iterator<Item = &dyn Backend> {
        self.0.iter().copied()
    }

    /// Returns the names of all the Rust models and routines that the test's `main` has registered.
    pub fn registered(&self) -> Vec<(&str, RustKind)> {
        self.all().flat_map(Backend::registered).collect()
    }

    /// Returns the version of a library such as `libtorch`, if a back end is linked to it.
    pub fn version_of(&self, library: &str) -> Option<String> {
        self.all().filter_map(Backend::library).find(|(name, _)| *name == library).map(|(_, version)| version)
    }

    /// Returns whether any back end can run `source`.
    pub fn can_run(&self, source: &ModelSource) -> bool {
        self.backend_for(source).is_ok()
    }

    /// Returns the files that make a worker of the user's Python, which `source` is to run in.
    pub fn python_extension(&self, source: &ModelSource) -> Result<PythonExtension> {
        self.all().find_map(Backend::python_extension).unwrap_or_else(|| Err(self.no_backend_for(source)))
    }

    /// Has the interpreter fork itself, or returns `None` if this process is none.
    pub fn fork_interpreter(&self, scratch: Option<&Path>, imports: &[ImportStep]) -> Option<Result<Option<i32>>> {
        self.all().find_map(|backend| backend.fork_interpreter(scratch, imports))
    }

    /// Downloads the library that `source` needs, if it is missing. That can take minutes, so the caller must not hold
    /// the machine lock.
    pub fn fetch(&self, source: &ModelSource, setup: &Setup, say: fn(&str)) -> Result<()> {
        self.backend_for(source).map_or(Ok(()), |backend| backend.fetch(setup, say))
    }

    /// Returns the reason why the machine lacks the device that a profile asks for, if it does.
    pub fn missing_device(&self, source: &ModelSource, choice: DeviceChoice) -> Option<String> {
        // A Rust model that is not registered would run on libtorch, which is the back end that is linked to a library.
        let is_in_rust = source.file().is_none() && source.python().is_none();
        let linked_backend = || self.all().find(|backend| backend.library().is_some() && is_in_rust);
        self.backend_for(source).ok().or_else(linked_backend)?.missing_device(choice)
    }

    /// Starts the back end that runs `source`. A missing device is reported in preference to an unknown name, since a
    /// test may register a model only on machines where it can run.
    pub fn start(&self, source: &ModelSource, setup: &Setup) -> Result<Box<dyn Runtime + '_>, LoadError> {
        let may_be_a_package = source.file().is_some_and(|path| !is_onnx(path));
        if setup.compiled_from.is_some() && !may_be_a_package {
            return Err(anyhow!("cannot load {source}: {NOT_A_PACKAGE}").into());
        }
        let prefer_missing_device =
            |error| self.missing_device(source, setup.device).map_or(LoadError::Failed(error), LoadError::Unavailable);
        self.backend_for(source).map_err(prefer_missing_device)?.start(setup, self)
    }

    fn backend_for(&self, source: &ModelSource) -> Result<&dyn Backend> {
        self.all().find(|backend| backend.can_run(source)).ok_or_else(|| self.no_backend_for(source))
    }

    fn no_backend_for(&self, source: &ModelSource) -> anyhow::Error {
        match source {
            _ if WHEEL.get().is_some() => anyhow!(
                "cannot load {source}: the wheel runs only Python and ONNX models. \
                 Have a Python function load this one, or use `cargo test --test latency`"
            ),
            ModelSource::Python(_) => {
                anyhow!("cannot load {source}: it needs latency-budget's feature `python`; add it in Cargo.toml")
            }
            ModelSource::File(path) if is_onnx(path) => {
                anyhow!(
                    "cannot load {source}: an ONNX model needs latency-budget's feature `onnx`; add it in Cargo.toml"
                )
            }
            ModelSource::File(_) => {
                anyhow!(
                    "cannot load {source}: a model file needs latency-budget's feature `libtorch`, unless it is ONNX"
                )
            }
            ModelSource::Rust(name) | ModelSource::Routine(RoutineCall { name, .. }) => anyhow!(
                "cannot load {source}: nothing is registered under that name in the test's `main`{}",
                did_you_mean(name, self.registered().into_iter().map(|(name, _)| name))
            ),
        }
    }
}

impl InputLender for Backends<'_> {
    fn inputs_of(&self, model: &Path, setup: &Setup) -> Option<LentInputs> {
        self.backend_for(&ModelSource::File(model.to_owned())).ok()?.inputs_to_lend(model, setup)
    }
}
