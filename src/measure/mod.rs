//! Takes measurements, in worker processes.

mod client;
mod contention;
pub mod lock;
mod protocol;
mod sampler;
mod samples;
mod timer;
mod warmup;
pub mod worker;

use std::time::Duration;

use anyhow::Result;

pub use client::Processes;
pub use protocol::{Batch, Details, Inspections, Job, Lanes, Loaded, WarmedUp};
#[cfg(test)]
pub use protocol::{Iteration, Names, Run, Runs};
#[cfg(test)]
pub use sampler::Sampler;
pub use samples::{Process, Samples, Side, View};
pub use timer::Timer;

use crate::stats::Round;

/// A worker that has loaded its job. Dropping it ends the worker.
pub trait Session {
    fn inspect(&mut self) -> Result<Inspections>;

    /// `runs` is `None` to go on until the timings settle.
    fn warm_up(&mut self, lanes: Lanes, runs: Option<usize>) -> Result<WarmedUp>;

    fn sample(&mut self, round: Round) -> Result<Batch>;

    /// Figures for the report that no verdict rests on.
    fn details(&mut self) -> Result<Details>;

    /// The end of what the worker has written to its standard output and error.
    fn printed(&self) -> String;
}

/// Where measurements come from. Tests script one.
pub trait Launcher {
    /// `timeout` is the longest wait for the load, and for each run after it.
    fn launch(&self, job: Job, timeout: Duration) -> Result<(Box<dyn Session + '_>, Loaded)>;

    /// The time since some fixed moment.
    fn now(&self) -> Duration;
}
