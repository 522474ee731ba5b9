//! Implements the core's `Backend` and `Runtime` for ONNX files. Starting the back end loads ONNX Runtime's library and
//! finds the device. Loading a model then opens a session, and gives an [`OnnxModel`].

use std::path::Path;

use anyhow::{Context, Result, ensure};
use latency_budget_core::backend::{
    Backend, InputLender, LentInputs, LoadError, Model, RestOfLoading, Runtime, Work, run_warnings,
};
use latency_budget_core::formats::onnx::file::cannot_load;
use latency_budget_core::formats::onnx::is_onnx;
use latency_budget_core::profile::{DeviceChoice, Input, ModelSource, RustKind, Setup, Workload};

use crate::device::{self, FoundDevice};
use crate::graph::Graph;
use crate::inputs::open_inputs::InputPurposes;
use crate::instrumenter::Instrumenter;
use crate::model_file::ModelFile;
use crate::onnx_model::OnnxModel;
use crate::runtime::{Api, Library, Options, Session};
use crate::{calibration, inputs, warnings};

/// The back end for ONNX files.
pub struct OnnxRuntime;

impl Backend for OnnxRuntime {
    fn registered(&self) -> Vec<(&str, RustKind)> {
        Vec::new()
    }

    fn can_run(&self, source: &ModelSource) -> bool {
        source.file().is_some_and(is_onnx)
    }

    fn fetch(&self, setup: &Setup, say: fn(&str)) -> Result<()> {
        Library::for_settings(&setup.onnx)?.fetch(say)
    }

    fn start<'a>(&'a self, setup: &Setup, lender: &'a dyn InputLender) -> Result<Box<dyn Runtime + 'a>, LoadError> {
        Api::load(|| Library::for_settings(&setup.onnx))?;
        let cuda = match device::find(setup.device)? {
            FoundDevice::Cpu => None,
            FoundDevice::Cuda(cuda) => Some(cuda.with_settings(setup)),
            FoundDevice::Missing(reason) => return Err(LoadError::Unavailable(reason)),
        };
        let device = cuda.map_or("cpu".to_owned(), |cuda| format!("cuda:{}", cuda.index));

        let mut warnings = warnings::about_unknown_settings(&setup.onnx)?;
        warnings.extend(warnings::about_an_old_version()?);
        if cuda.is_none() {
            warnings.extend(run_warnings::unused_cuda_settings(setup, &device));
        }
        let options = Options {
            threads: setup.thread_count(),
            settings: setup.onnx.clone(),
            custom_ops: setup.custom_ops.clone(),
            cuda,
            ..Options::default()
        };
        Ok(Box::new(ModelLoader { lender, setup: setup.clone(), options, device, warnings }))
    }

    fn inputs_to_lend(&self, model: &Path, setup: &Setup) -> Option<LentInputs> {
        inputs_for(model, setup).ok().map(LentInputs::Declared)
    }

    fn missing_device(&self, choice: DeviceChoice) -> Option<String> {
        match device::find(choice) {
            Ok(FoundDevice::Missing(reason)) => Some(reason),
            Ok(FoundDevice::Cpu | FoundDevice::Cuda(_)) | Err(_) => None,
        }
    }
}

/// The back end once it has been started, which loads models with one profile's settings.
struct ModelLoader<'a> {
    lender: &'a dyn InputLender,
    setup: Setup,
    options: Options,
    device: String,
    warnings: Vec<String>,
}

impl ModelLoader<'_> {
    /// Returns the path of the model's file. It fails if the profile has settings that an ONNX model cannot follow.
    fn path_of<'a>(&self, source: &'a ModelSource) -> Result<&'a Path> {
        ensure!(
            self.setup.method == "forward",
            "`method` applies to TorchScript only, and an ONNX model has one entry point"
        );
        ensure!(
            self.setup.dtype.is_none(),
            "`dtype` cannot cast an ONNX model; convert the file, and leave `dtype` out"
        );
        source.file().context("ONNX Runtime runs only files")
    }
}

impl Runtime for ModelLoader<'_> {
    fn device(&self) -> &str {
        &self.device
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn load(&self, source: &ModelSource) -> Result<Box<dyn Model>> {
        let path = self.path_of(source)?;
        let file = ModelFile::read(path, &self.setup, self.options.clone())?;
        let (instrumenter, session) = Instrumenter::with_session(&file).with_context(|| cannot_load(path))?;
        Ok(Box::new(OnnxModel::new(file, session, instrumenter, &self.setup, &self.device, self.lender)?))
    }

    /// Unlike `load`, this does not have the session save its optimised graph, which only instrumented runs need.
    fn load_as_served(&self, source: &ModelSource) -> Result<RestOfLoading<'_>> {
        let path = self.path_of(source)?.to_owned();
        let session = Session::open(&path, &self.options).with_context(|| cannot_load(&path))?;
        Ok(Box::new(move || {
            let file = ModelFile::read(&path, &self.setup, self.options.clone())?;
            let instrumenter = Instrumenter::for_plain_runs_only()?;
            Ok(Box::new(OnnxModel::new(file, session, instrumenter, &self.setup, &self.device, self.lender)?))
        }))
    }

    fn calibration_workload(&self) -> Result<(Workload, Work)> {
        calibration::workload()
    }
}

/// Returns the inputs that the model would be run on, in order, without loading it in ONNX Runtime.
fn inputs_for(model: &Path, setup: &Setup) -> Result<Vec<Input>> {
    let graph = Graph::read(model)?;
    let declared = inputs::declared_inputs(&graph)?;
    let inputs = inputs::for_setup(&declared, &setup.variants()[0].setup)?;
    Ok(declared
        .iter()
        .zip(inputs)
        .map(|(declaration, input)| inputs::with_declared_dtype(declaration, input))
        .collect())
}

/// Checks that the model takes the profile's inputs, as far as its graph shows without ONNX Runtime.
pub fn check_inputs(model: &Path, setup: &Setup) -> Result<()> {
    let file = ModelFile::read(model, setup, Options::default())?;
    let first_variant = &setup.variants()[0].setup;
    let declared = inputs::declared_inputs(&file.graph)?;
    InputPurposes::of(&file, &declared).ask_early(first_variant)?;
    inputs::for_setup(&declared, first_variant).map(drop)
}
