//! Loads an ONNX model in the calling process. The tests compare its outputs with a reference, and the benchmarks time
//! it.

use std::path::Path;

use anyhow::{Context, Result};
use latency_budget_core::backend::{Backend, Instrumentation, Model, NoLender};
use latency_budget_core::model::Values;
use latency_budget_core::protocol::Threading;
use latency_budget_core::system::thread_accounts::ThreadAccounts;
use latency_budget_core::worker::Timer;
use latency_budget_onnx::OnnxRuntime;

pub use latency_budget_onnx::{Api, LIBRARY_VARIABLE, Library};

/// Checks, without ONNX Runtime, that the model of a profile's `settings` can be read and takes its inputs.
pub fn check_inputs(folder: &Path, settings: &str) -> Result<()> {
    let profile = latency_budget_core::tooling::only_profile(folder, settings)?;
    latency_budget_onnx::check_inputs(profile.model().file().context("it has no file")?, &profile.settings.setup)
}

/// A model that is run and timed as a worker would.
pub struct InProcess {
    model: Box<dyn Model>,
    timer: Timer,
}

impl InProcess {
    /// Loads the model of a profile. `settings` are the lines of its table, with paths relative to `folder`.
    pub fn load(folder: &Path, settings: &str) -> Result<Self> {
        let profile = latency_budget_core::tooling::only_profile(folder, settings)?;
        let setup = &profile.settings.setup;
        OnnxRuntime.fetch(setup, |line| eprintln!("{line}"))?;
        let model = OnnxRuntime.start(setup, &NoLender)?.load(profile.model())?;
        Ok(Self {
            timer: Timer::new(Threading::of(&*model, setup.thread_count()), ThreadAccounts::of_this_system()),
            model,
        })
    }

    /// Returns the nanoseconds that the harness would record for one run, which are its total or the sum of its layers.
    pub fn time(&mut self, instrumentation: Instrumentation) -> Result<f64> {
        Ok(self.timer.run(&mut *self.model, instrumentation)?.0.time.0)
    }

    /// Returns the elements of every tensor that one run gives.
    pub fn outputs(&mut self) -> Result<Vec<Vec<f64>>> {
        Ok(self.model.evaluate(None)?.outputs.tensors.iter().map(|bytes| Values::numbers(bytes).collect()).collect())
    }
}
