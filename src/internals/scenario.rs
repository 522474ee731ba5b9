//! Runs a model in the calling process with the inputs that its `mix`, `carry` or `generate` gives it. The tests check
//! a generation's text with it, and the benchmarks time its steps.

use std::path::Path;

use anyhow::{Context, Result};
use latency_budget_core::backend::Instrumentation;
use latency_budget_core::model::Values;
use latency_budget_core::protocol::Threading;
use latency_budget_core::system::malloc;
use latency_budget_core::system::thread_accounts::ThreadAccounts;
use latency_budget_core::worker::{InputDriver, Timer, UntimedRunner};

/// A model that gets its inputs and is timed as it would be in a worker.
pub struct Driven {
    driver: InputDriver,
    timer: Timer,
}

impl Driven {
    /// Loads the model of a profile. `settings` are the lines of its table, with paths relative to `folder`. Under
    /// `generate`, it takes the decoding profile.
    pub fn load(folder: &Path, settings: &str) -> Result<Self> {
        let (profile, harness) =
            (latency_budget_core::tooling::only_profile(folder, settings)?, crate::harness::Harness::new());
        let backends = harness.backends();
        let setup = &profile.settings.setup;
        malloc::use_allocator(setup.allocator);
        backends.fetch(profile.model(), &profile.settings.setup, |line| eprintln!("{line}"))?;
        let model = backends.start(profile.model(), setup)?.load(profile.model())?;
        let timer = Timer::new(Threading::of(&*model, setup.thread_count()), ThreadAccounts::of_this_system());
        Ok(Self { driver: InputDriver::new(setup, UntimedRunner { model, heartbeat: Box::new(|| Ok(())) })?, timer })
    }

    /// Returns the nanoseconds that the harness would record for the next run.
    pub fn time(&mut self) -> Result<f64> {
        self.driver.set_input(self.driver.input_for(None), 0)?;
        Ok(self.timer.run(&mut *self.driver.runner.model, Instrumentation::Plain)?.0.time.0)
    }

    /// Returns the prompt, and the tokens that a generation chooses after it.
    pub fn text(&mut self) -> Result<Vec<i64>> {
        let text = self.driver.evaluate(0, None)?.inputs.context("it has no text")?;
        Ok(text
            .iter()
            .flat_map(|(_, tokens)| &tokens.tensors)
            .flat_map(Values::numbers)
            .map(|token| token as i64)
            .collect())
    }
}
