//! The functions through which Python hands its process over to Rust.
//!
//! Each releases the interpreter's lock, which is taken again for every call into Python. Callers under `load` can then
//! run on threads of their own.

use std::path::{Path, PathBuf};

use anyhow::Result;
use latency_budget_core::backend::python::{PythonExtension, WHEEL, Wheel};
use latency_budget_core::backend::{Backends, Instrumentation, LoadError, describe_error};
use latency_budget_core::protocol::Job;
use latency_budget_core::protocol::trial::{DEVICE_IS_MISSING, TrialOutcome, outcome_file};
use latency_budget_core::worker;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::backend::PythonModels;
use crate::interpreter::Object;

fn backends() -> Backends<'static> {
    Backends(vec![
        &PythonModels,
        #[cfg(feature = "command")]
        &latency_budget_onnx::OnnxRuntime,
    ])
}

fn note_if_this_is_the_wheel(module: &Bound<PyModule>) -> PyResult<()> {
    if cfg!(feature = "command") {
        let library: PathBuf = module.filename()?.extract()?;
        let extension = PythonExtension { package: library.with_file_name(""), library };
        let interpreter = module.py().import("sys")?.getattr("executable")?.extract()?;
        WHEEL.get_or_init(|| Wheel { interpreter, extension });
    }
    Ok(())
}

/// Serves the controller that started this process, and returns the exit status.
#[pyfunction]
#[pyo3(pass_module)]
pub fn serve(module: &Bound<PyModule>) -> PyResult<i32> {
    note_if_this_is_the_wheel(module)?;
    let status = module.py().detach(|| worker::serve_if_asked(&backends()));
    status.ok_or_else(|| PyRuntimeError::new_err("only the harness starts a worker"))
}

/// Loads a model, and runs it once on each of its inputs.
fn run_each_variant(job: &Job) -> Result<(), LoadError> {
    let backends = backends();
    let mut model = backends.start(&job.model, &job.setup)?.load(&job.model)?;
    for (index, variant) in job.setup.variants().iter().enumerate() {
        let mut run = || {
            model.choose_variant(index)?;
            model.prepare(Instrumentation::Plain)?;
            model.launch()?;
            model.synchronize()?;
            model.finish().map(drop)
        };
        run().map_err(|error| variant.explain(error))?;
    }
    Ok(())
}

fn trial(job_file: &Path) -> Result<()> {
    let job: Job = serde_json::from_slice(&std::fs::read(job_file)?)?;
    let recorder = Object::module("imports")?.call("Recorder", ())?;
    let outcome: TrialOutcome = match run_each_variant(&job) {
        Ok(()) => Ok(recorder.ask("finish", ())?),
        Err(LoadError::Unavailable(reason)) => Err(format!("{DEVICE_IS_MISSING}{reason}")),
        Err(LoadError::Failed(error)) => Err(describe_error(&error)),
    };
    Ok(std::fs::write(outcome_file(job_file), serde_json::to_vec(&outcome)?)?)
}

/// Makes the trial run that the file `job` describes, and writes its outcome beside that.
#[pyfunction]
pub fn make_trial_run(python: Python, job: PathBuf) -> PyResult<()> {
    python.detach(|| trial(&job)).map_err(|error| PyRuntimeError::new_err(describe_error(&error)))
}

/// Runs the command `latency-budget` with these arguments, and returns the exit status.
#[cfg(feature = "command")]
#[pyfunction]
#[pyo3(pass_module)]
pub fn command(module: &Bound<PyModule>, arguments: Vec<std::ffi::OsString>) -> PyResult<u8> {
    note_if_this_is_the_wheel(module)?;
    Ok(module.py().detach(|| cargo_latency::run_in_the_wheel(arguments, &backends())))
}
