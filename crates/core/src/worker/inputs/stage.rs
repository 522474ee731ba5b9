//! A model together with its sign of life, for runs that are not timed.

use anyhow::{Context, Result};

use crate::backend::{Instrumentation, Model, Ports, Work};

/// A model, for the runs that only lead up to a timed one.
pub struct UntimedRunner {
    pub model: Box<dyn Model>,
    /// Called after each run.
    pub heartbeat: Work,
}

impl UntimedRunner {
    pub fn ports(&mut self) -> Result<&mut dyn Ports> {
        self.model.ports().context("it makes its own inputs")
    }

    pub fn run(&mut self) -> Result<()> {
        self.model.prepare(Instrumentation::Plain)?;
        self.model.launch()?;
        self.model.synchronize()?;
        self.model.finish()?;
        (self.heartbeat)()
    }
}
