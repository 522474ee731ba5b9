//! Implements the core's `Backend` and `Runtime` for libtorch.
//!
//! A worker starts the back end once, which sets libtorch's threads, opens the device and loads custom operators. It
//! then loads a model, and this file chooses the format for it by looking into its file.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use latency_budget_core::backend::routine::OperatorObserver;
use latency_budget_core::backend::{
    Backend, InputLender, LentInputs, LoadError, NOT_A_PACKAGE, RestOfLoading, Runtime, Work,
};
use latency_budget_core::formats::is_for_pytorch;
use latency_budget_core::formats::pytorch::{self, FileKind};
use latency_budget_core::profile::{DeviceChoice, ModelSource, RustKind, Setup, Workload};

use super::device::{self, Device};
use super::format::Format;
use super::rust_model::{Builder, RustModel};
use super::torch_model::TorchModel;
use super::{compiled, exchange, export, libraries, run_recorder, script, workload};

/// The back end for PyTorch's formats and for models that are written with tch.
#[derive(Default)]
pub struct Libtorch {
    /// The models that the test's `main` has registered, by name.
    pub rust_models: IndexMap<String, Builder>,
}

impl Backend for Libtorch {
    fn registered(&self) -> Vec<(&str, RustKind)> {
        self.rust_models.keys().map(|name| (name.as_str(), RustKind::Model)).collect()
    }

    fn can_run(&self, source: &ModelSource) -> bool {
        match source {
            ModelSource::File(path) => is_for_pytorch(path),
            ModelSource::Rust(name) => self.rust_models.contains_key(name),
            ModelSource::Routine(_) | ModelSource::Python(_) => false,
        }
    }

    fn start<'a>(&'a self, setup: &Setup, lender: &'a dyn InputLender) -> Result<Box<dyn Runtime + 'a>, LoadError> {
        Ok(Box::new(TorchRuntime::start(self, setup, lender)?))
    }

    fn inputs_to_lend(&self, model: &Path, _: &Setup) -> Option<LentInputs> {
        let examples = export::example_inputs_of(model)?;
        exchange::values_of_arguments(&examples).ok().map(LentInputs::Examples)
    }

    fn library(&self) -> Option<(&'static str, String)> {
        Some(("libtorch", device::torch_version()))
    }

    fn missing_device(&self, choice: DeviceChoice) -> Option<String> {
        match Device::open(choice) {
            Err(LoadError::Unavailable(reason)) => Some(reason),
            Ok(_) | Err(LoadError::Failed(_)) => None,
        }
    }
}

/// Sets libtorch up for a routine, which may or may not call it.
pub fn observer_for_routines(setup: &Setup) -> Result<Box<dyn OperatorObserver>> {
    set_threads(setup);
    tch::manual_seed(setup.seed as i64);
    Ok(Box::new(run_recorder::RunRecorder::new(Rc::new(Device::open(DeviceChoice::Cpu)?))))
}

fn set_threads(setup: &Setup) {
    tch::set_num_threads(setup.thread_count() as i32);
}

/// libtorch, once it has been set up for one profile.
pub struct TorchRuntime<'a> {
    backend: &'a Libtorch,
    lender: &'a dyn InputLender,
    setup: Setup,
    device: Rc<Device>,
    /// This says which settings of the profile have no effect on the device.
    warning: Option<String>,
}

impl<'a> TorchRuntime<'a> {
    pub fn start(backend: &'a Libtorch, setup: &Setup, lender: &'a dyn InputLender) -> Result<Self, LoadError> {
        set_threads(setup);
        // libtorch lets this be set only once. That is why it is not set for a routine, which may set it itself.
        static INTER_OP: std::sync::Once = std::sync::Once::new();
        INTER_OP.call_once(|| tch::set_num_interop_threads(setup.thread_count() as i32));
        let device = Device::open(setup.device)?;
        let warning = device.configure(setup)?;
        if !setup.custom_ops.is_empty() {
            libraries::load_umbrella_library();
        }
        for library in &setup.custom_ops {
            libraries::load_library(library)
                .with_context(|| format!("cannot load {} from `custom_ops`", library.display()))?;
        }
        libraries::define_python_operators()?;
        Ok(Self { backend, lender, setup: setup.clone(), device: Rc::new(device), warning })
    }

    /// Loads a model and makes its inputs, in one step.
    #[cfg(feature = "internals")]
    pub fn load_model(&self, source: &ModelSource) -> Result<TorchModel> {
        let format = self.open(source).with_context(|| format!("cannot load {source}"))?;
        TorchModel::new(format, &self.setup, Rc::clone(&self.device), self.lender)
    }

    /// Loads a model as a program that serves it would.
    fn open(&self, source: &ModelSource) -> Result<Box<dyn Format>> {
        let setup = &self.setup;
        let device = &*self.device;
        let kind = source.file().map(pytorch::identify).transpose()?;
        ensure!(setup.compiled_from.is_none() || matches!(kind, Some(FileKind::Compiled)), NOT_A_PACKAGE);
        Ok(match source {
            ModelSource::File(path) => match kind.context("it is a file")? {
                FileKind::TorchScript => Box::new(script::TorchScriptModel::load(path, setup, device)?),
                FileKind::Export => Box::new(export::ExportedModel::load(path, only_forward(setup)?, device)?),
                FileKind::Compiled => Box::new(compiled::Package::load(path, only_forward(setup)?, device)?),
            },
            ModelSource::Rust(name) => {
                let builder = self.backend.rust_models.get(name).context("it is not registered")?;
                Box::new(RustModel::build(builder, only_forward(setup)?, device)?)
            }
            ModelSource::Routine(_) | ModelSource::Python(_) => bail!("libtorch does not run {source}"),
        })
    }
}

impl Runtime for TorchRuntime<'_> {
    fn device(&self) -> &str {
        &self.device.name
    }

    fn warnings(&self) -> Vec<String> {
        let unused_settings = (self.setup.onnx != Default::default())
            .then(|| "`onnx` has no effect, since this is not an ONNX model".to_owned());
        self.warning.iter().cloned().chain(unused_settings).collect()
    }

    fn load_as_served(&self, source: &ModelSource) -> Result<RestOfLoading<'_>> {
        let format = self.open(source).with_context(|| format!("cannot load {source}"))?;
        self.device.synchronize()?;
        Ok(Box::new(|| Ok(Box::new(TorchModel::new(format, &self.setup, Rc::clone(&self.device), self.lender)?))))
    }

    fn calibration_workload(&self) -> Result<(Workload, Work)> {
        workload::workload()
    }
}

/// Returns `setup`, unless it names a `method`, which only TorchScript can call.
fn only_forward(setup: &Setup) -> Result<&Setup> {
    ensure!(setup.method == "forward", "`method` applies to TorchScript only, and this model has one entry point");
    Ok(setup)
}
