//! The back end for ONNX models, on ONNX Runtime.
#![allow(unsafe_code)]
#![allow(missing_docs, reason = "the crate has no stable API of its own")]

mod array;
mod calls;
mod file;
mod graph;
mod inputs;
mod kernels;
mod node_names;
mod onnx_model;
mod ops;
mod probes;
mod runtime;
mod seeding;
mod survey;
mod synthetic;
#[cfg(test)]
#[path = "../../../tests/support/unit_tests.rs"]
mod testing;
mod timing;
mod warnings;

use inputs::{feeder as feeding, open_inputs}; // MOVED

use std::path::Path;

use anyhow::{Context, Result, ensure};
use latency_budget_core::backend::{
    Backend, InputLender, LentInputs, Model, RestOfLoading, Runtime, Unavailable, Work, run_warnings,
};
use latency_budget_core::formats::onnx::{FORMAT, is_onnx};
use latency_budget_core::profile::{DeviceChoice, Input, ModelSource, RustKind, Setup, Workload};

pub use runtime::{Api, Library, VARIABLE};

use onnx_model::OnnxModel;
use open_inputs::Purposes;
use probes::{Probes, Source};
use runtime::{Cuda, Options, Session};

pub struct OnnxRuntime;

impl Backend for OnnxRuntime {
    fn registered(&self) -> Vec<(&str, RustKind)> {
        Vec::new()
    }

    fn runs(&self, source: &ModelSource) -> bool {
        source.file().is_some_and(is_onnx)
    }

    fn fetch(&self, setup: &Setup, say: fn(&str)) -> Result<()> {
        Library::for_settings(&setup.onnx)?.fetch(say)
    }

    fn start<'a>(&'a self, setup: &Setup, lender: &'a dyn InputLender) -> Result<Box<dyn Runtime + 'a>> {
        Api::load(|| Library::for_settings(&setup.onnx))?;
        let cuda = Cuda::chosen(setup.device)?.map(|cuda| cuda.with(setup));
        let device = cuda.map_or("cpu".to_owned(), |cuda| format!("cuda:{}", cuda.index));
        let mut warnings = warnings::about_settings(&setup.onnx)?;
        warnings.extend(warnings::about_version()?);
        warnings.extend(run_warnings::idle_cuda_settings(setup, &device).filter(|_| cuda.is_none()));
        let (threads, settings, custom_ops) = (setup.thread_count(), setup.onnx.clone(), setup.custom_ops.clone());
        let options = Options { threads, settings, custom_ops, cuda, ..Options::default() };
        Ok(Box::new(Started { lender, setup: setup.clone(), options, device, warnings }))
    }

    fn inputs_to_lend(&self, model: &Path, setup: &Setup) -> Option<LentInputs> {
        inputs_for(model, setup).ok().map(LentInputs::Declared)
    }

    fn missing_device(&self, choice: DeviceChoice) -> Option<String> {
        Some(Cuda::chosen(choice).err()?.downcast::<Unavailable>().ok()?.0)
    }
}

struct Started<'a> {
    lender: &'a dyn InputLender,
    setup: Setup,
    options: Options,
    device: String,
    warnings: Vec<String>,
}

impl Started<'_> {
    fn file<'a>(&self, source: &'a ModelSource) -> Result<&'a Path> {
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

impl Runtime for Started<'_> {
    fn device(&self) -> &str {
        &self.device
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn load(&self, source: &ModelSource) -> Result<Box<dyn Model>> {
        Ok(Box::new(OnnxModel::load(self.file(source)?, &self.setup, self.options.clone(), &self.device, self.lender)?))
    }

    /// Without saving the optimised graph, which only instrumented runs need.
    fn load_as_served(&self, source: &ModelSource) -> Result<RestOfLoading<'_>> {
        let path = self.file(source)?.to_owned();
        let session = Session::open(&path, &self.options).with_context(|| file::cannot_load(&path))?;
        Ok(Box::new(move || {
            let (source, opened) =
                (Source::read(&path, &self.setup, self.options.clone())?, (Probes::without_a_graph()?, session));
            Ok(Box::new(OnnxModel::new(source, opened, &self.setup, &self.device, self.lender)?))
        }))
    }

    fn workload(&self) -> Result<(Workload, Work)> {
        synthetic::workload()
    }
}

/// What the model would be run on, in order. Loading it is not needed.
fn inputs_for(model: &Path, setup: &Setup) -> Result<Vec<Input>> {
    let graph = file::read_checked(model)?;
    let slots = inputs::slots(&graph)?;
    let inputs = inputs::for_setup(&slots, &setup.variants()[0].setup)?;
    Ok(slots.iter().zip(inputs).map(|(slot, input)| inputs::typed(slot, input)).collect())
}

/// Whether the model takes the profile's inputs, as far as its graph shows without ONNX Runtime.
pub fn check_inputs(model: &Path, setup: &Setup) -> Result<()> {
    let (source, setup) = (Source::read(model, setup, Options::default())?, &setup.variants()[0].setup);
    let slots = inputs::slots(&source.graph)?;
    Purposes::of(&source, &slots).ask_early(setup)?;
    inputs::for_setup(&slots, setup).map(drop)
}
