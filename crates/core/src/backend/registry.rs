//! Chooses the back end that runs a model.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::runtime::{Backend, InputLender, LentInputs, NOT_A_PACKAGE, Runtime, Unavailable};
use crate::formats::onnx::is_onnx;
use crate::profile::{DeviceChoice, ModelSource, RoutineCall, RustKind, Setup};
use crate::util::display::did_you_mean;

/// Every back end of this build.
#[derive(Default)]
pub struct Backends<'a>(pub Vec<&'a dyn Backend>);

impl Backends<'_> {
    fn all(&self) -> impl Iterator<Item = &dyn Backend> {
        self.0.iter().copied()
    }

    pub fn registered(&self) -> Vec<(&str, RustKind)> {
        self.all().flat_map(Backend::registered).collect()
    }

    pub fn version_of(&self, library: &str) -> Option<String> {
        self.all().filter_map(Backend::library).find(|(name, _)| *name == library).map(|(_, version)| version)
    }

    pub fn runs(&self, source: &ModelSource) -> bool {
        self.that_runs(source).is_ok()
    }

    /// Not for under the machine's lock.
    pub fn fetch(&self, source: &ModelSource, setup: &Setup, say: fn(&str)) -> Result<()> {
        self.that_runs(source).map_or(Ok(()), |backend| backend.fetch(setup, say))
    }

    /// Why the machine lacks the device that a profile asks for, if it does.
    pub fn missing_device(&self, source: &ModelSource, choice: DeviceChoice) -> Option<String> {
        // A Rust model that is not registered would be libtorch's.
        let with_a_library = || self.all().find(|it| it.library().is_some() && source.file().is_none());
        self.that_runs(source).ok().or_else(with_a_library)?.missing_device(choice)
    }

    /// A missing device comes before an unknown name, since a test may register a model only where it can run.
    pub fn start(&self, source: &ModelSource, setup: &Setup) -> Result<Box<dyn Runtime + '_>> {
        let may_be_a_package = source.file().is_some_and(|path| !is_onnx(path));
        ensure!(setup.compiled_from.is_none() || may_be_a_package, "cannot load {source}: {NOT_A_PACKAGE}");
        let or_unavailable =
            |error| self.missing_device(source, setup.device).map_or(error, |it| Unavailable(it).into());
        self.that_runs(source).map_err(or_unavailable)?.start(setup, self)
    }

    fn that_runs(&self, source: &ModelSource) -> Result<&dyn Backend> {
        self.all().find(|backend| backend.runs(source)).ok_or_else(|| match source {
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
        })
    }
}

impl InputLender for Backends<'_> {
    fn inputs_of(&self, model: &Path, setup: &Setup) -> Option<LentInputs> {
        self.that_runs(&ModelSource::File(model.to_owned())).ok()?.inputs_to_lend(model, setup)
    }
}
