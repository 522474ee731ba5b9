//! Makes the runs that only lead up to a timed one, such as the earlier steps of a generation. They are not timed, but
//! each still sends the controller a sign of life.

use anyhow::{Context, Result};

use crate::backend::{Instrumentation, Model, Ports, Work};

/// A model, with the function that tells the controller that its worker is alive.
pub struct UntimedRunner {
    pub model: Box<dyn Model>,
    /// This is called after each run.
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
