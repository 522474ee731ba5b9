//! Implements the core's `Backend` and `Runtime` for Python models. `_worker/runtime.py` is the other half.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use latency_budget_core::backend::python::{ImportStep, PythonExtension, WHEEL};
use latency_budget_core::backend::{Backend, InputLender, LoadError, RestOfLoading, Runtime, Work, run_warnings};
use latency_budget_core::profile::{ModelSource, PythonCall, RustKind, Setup, SweepPoint, Workload};
use serde::Serialize;

use crate::interpreter::{DeviceMissing, Object};
use crate::python_model::PythonModel;

/// The back end for Python models, within an interpreter.
pub struct PythonModels;

/// The profile's settings, as `_worker/settings.py` describes them.
#[derive(Serialize)]
struct Settings<'a> {
    device: String,
    threads: usize,
    dtype: Option<&'static str>,
    method: &'a str,
    tf32: Option<bool>,
    cudnn_benchmark: Option<bool>,
    custom_ops: &'a [PathBuf],
    seed: u64,
    runtime_seed: u64,
}

impl Backend for PythonModels {
    fn registered(&self) -> Vec<(&str, RustKind)> {
        Vec::new()
    }

    fn can_run(&self, source: &ModelSource) -> bool {
        source.python().is_some()
    }

    fn start<'a>(&'a self, setup: &Setup, _: &'a dyn InputLender) -> Result<Box<dyn Runtime + 'a>, LoadError> {
        let settings = Settings {
            device: setup.device.to_string(),
            threads: setup.thread_count(),
            dtype: setup.dtype.map(|dtype| dtype.name()),
            method: &setup.method,
            tf32: setup.tf32,
            cudnn_benchmark: setup.cudnn_benchmark,
            custom_ops: &setup.custom_ops,
            seed: setup.seed,
            runtime_seed: setup.runtime_seed(),
        };
        let runtime = Object::module("runtime")?.call("Runtime", (settings,)).map_err(|error| {
            error.downcast().map_or_else(LoadError::Failed, |DeviceMissing(reason)| LoadError::Unavailable(reason))
        })?;
        Ok(Box::new(PythonRuntime { runtime, setup: setup.clone(), device: OnceCell::new() }))
    }

    fn python_extension(&self) -> Option<Result<PythonExtension>> {
        WHEEL.get().map(|wheel| Ok(wheel.extension.clone()))
    }

    fn fork_interpreter(&self, scratch: Option<&Path>, imports: &[ImportStep]) -> Option<Result<Option<i32>>> {
        let copy = Object::module("process").and_then(|process| process.ask("fork", (scratch, imports)));
        Some(copy.map(|id| Some(id).filter(|id| *id != 0)))
    }
}

struct PythonRuntime {
    runtime: Object,
    setup: Setup,
    /// Under `auto`, the device is known only once the model has imported torch.
    device: OnceCell<String>,
}

impl PythonRuntime {
    /// Returns the values of the sweep's and the mix's variables, for each variant of the inputs.
    fn variables(&self, call: &PythonCall) -> Vec<SweepPoint> {
        let variants = self.setup.variants().into_iter();
        variants.map(|variant| call.point.clone().into_iter().chain(variant.values).collect()).collect()
    }
}

impl Runtime for PythonRuntime {
    fn device(&self) -> &str {
        self.device.get().map_or("cpu", String::as_str)
    }

    fn warnings(&self) -> Vec<String> {
        let of_python = self.runtime.attribute("warnings").and_then(|warnings| warnings.read::<Vec<String>>());
        let unused = run_warnings::unused_cuda_settings(&self.setup, self.device());
        of_python.into_iter().flatten().chain(unused.filter(|_| !self.device().starts_with("cuda"))).collect()
    }

    fn load_as_served(&self, source: &ModelSource) -> Result<RestOfLoading<'_>> {
        let call = source.python().context("it is not in Python")?.clone();
        let loaded = self.runtime.call("load", (&call, self.variables(&call)));
        let model = loaded.with_context(|| format!("cannot load {source}"))?;
        Ok(Box::new(move || {
            let device: String = self.runtime.ask("device_name", ())?;
            let is_asynchronous = self.device.get_or_init(|| device) != "cpu";
            let version = self.runtime.ask("version", ())?;
            Ok(Box::new(PythonModel::new(model, &self.setup, version, is_asynchronous)?))
        }))
    }

    fn calibration_workload(&self) -> Result<(Workload, Work)> {
        let workload = self.runtime.call("calibration_workload", ())?;
        let run = workload.attribute("run")?;
        Ok((workload.attribute("identity")?.read()?, Box::new(move || run.run().map(drop))))
    }
}
