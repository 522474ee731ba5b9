//! Loads a libtorch model in the calling process. The tests compare its outputs with PyTorch's, and the benchmarks time
//! it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use latency_budget_core::backend::{Instrumentation, Model, NoLender};
use latency_budget_core::model::Pairing;
use latency_budget_core::protocol::Threading;
use latency_budget_core::system::thread_accounts::ThreadAccounts;
use latency_budget_core::worker::Timer;
use tch::Tensor;

use crate::torch::{Libtorch, TorchModel, TorchRuntime, inference_mode};

/// A model in this process, run and timed as a worker would.
pub struct InProcess {
    model: TorchModel,
    timer: Timer,
}

impl InProcess {
    /// Loads the model of a profile. `settings` are the lines of its table, with paths relative to `folder`.
    pub fn load(folder: &Path, settings: &str) -> Result<Self> {
        let profile = latency_budget_core::tooling::only_profile(folder, settings)?;
        let setup = &profile.settings.setup;
        let model = TorchRuntime::start(&Libtorch::default(), setup, &NoLender)?.load_model(profile.model())?;
        Ok(Self {
            timer: Timer::new(Threading::of(&model, setup.thread_count()), ThreadAccounts::of_this_system()),
            model,
        })
    }

    /// Returns the nanoseconds that the harness would record for one run.
    pub fn time(&mut self, instrumentation: Instrumentation) -> Result<f64> {
        Ok(self.timer.run(&mut self.model, instrumentation)?.0.time.0)
    }

    /// Times any work in the same way, in inference mode, which tch cannot turn on. Its output is freed after the
    /// timer.
    pub fn time_work<Output>(work: impl FnOnce() -> Output) -> Result<f64> {
        thread_local!(static TIMER: Timer = Timer::new(Threading::Single, ThreadAccounts::of_this_system()));
        let _inference_mode = inference_mode()?;
        let mut output = None;
        let run = TIMER.with(|timer| {
            timer.time(|| {
                output = Some(work());
                Ok(())
            })
        });
        Ok(run?.time.0)
    }

    /// Returns the time that it takes to pair this model's layers with those of `baseline`.
    pub fn time_pairing(&mut self, baseline: &mut Self) -> Result<Duration> {
        let (model, baseline) = (self.model.inspect()?, baseline.model.inspect()?);
        let start = Instant::now();
        std::hint::black_box(Pairing::of(&model, &baseline));
        Ok(start.elapsed())
    }

    /// Returns every tensor that one run gives.
    pub fn outputs(&mut self, instrumentation: Instrumentation) -> Result<Vec<Tensor>> {
        self.model.outputs(instrumentation)
    }
}
