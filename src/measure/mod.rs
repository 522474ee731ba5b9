//! Takes measurements, in worker processes.

mod calibration;
mod client;
mod contention;
mod interleave;
mod local;
pub mod lock;
mod measured;
mod measurement;
mod neighbours;
mod placement;
mod protocol;
mod readings;
mod samples;
#[cfg(test)]
pub mod scripted;
mod series;
mod timer;
mod untimed;
mod warmup;
pub mod worker;

use std::time::Duration;

use anyhow::Result;

pub use calibration::Unscaled;
pub use client::Processes;
pub use contention::Threading;
#[cfg(all(test, feature = "libtorch"))]
pub use local::LocalSide;
pub use measured::Measured;
pub use measurement::Measurement;
pub use protocol::GREETING;
pub use readings::{Details, Lanes};
pub use samples::{Role, Samples};
pub use series::{Series, View};
pub use timer::Timer;
pub use untimed::{deviation, runs_once};

use crate::executable::Executable;
use crate::model::{Arguments, Evaluation, Inspection};
use crate::profile::{ModelSource, Setup};
use crate::quantity::Nanos;
use crate::stats::Round;
use interleave::{Rota, Runner};
use neighbours::CpuAccounts;
use readings::{Batch, Loaded, WarmedUp};

/// A model or its baseline. Each has a worker process to itself.
#[derive(Clone, Debug)]
pub struct Side {
    pub executable: Executable,
    pub model: ModelSource,
    pub setup: Setup,
    /// For two sides that run one executable. Where its code happens to lie moves a short model's time by some percent.
    pub fixed_addresses: bool,
}

/// A process that was started for one side. Dropping it ends the process.
pub trait Worker: Runner {
    /// Waits until it has started, and checks that it speaks this version of the protocol.
    fn greet(&mut self) -> Result<()>;

    fn load(&mut self, time_first_run: bool) -> Result<Loaded>;

    fn inspect(&mut self) -> Result<Inspection>;

    /// Runs once, on another side's inputs if they are given.
    fn evaluate(&mut self, inputs: Option<Arguments>) -> Result<Evaluation>;

    /// `runs` is `None` to go on until the timings settle.
    fn warm_up(&mut self, lanes: Lanes, runs: Option<usize>) -> Result<WarmedUp>;

    /// A whole round, for a side that takes turns with no other.
    fn sample(&mut self, rota: &Rota, round: Round) -> Result<Batch>;

    /// Figures for the report that no verdict rests on.
    fn details(&mut self) -> Result<Details>;

    /// What all its threads have used so far.
    fn cpu_time(&mut self) -> Result<Nanos>;

    /// From now on, none of its threads runs between requests.
    fn stop_when_idle(&mut self);

    /// The end of what it has written to its standard output and error.
    fn printed(&self) -> String;
}

/// The machine that measurements come from. Tests script one.
pub trait Launcher {
    /// Does not wait. `timeout` is the longest wait for the load, and for each run after it.
    fn start(&self, side: &Side, timeout: Duration) -> Result<Box<dyn Worker + '_>>;

    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// For how long a CPU quota has held this job back so far.
    fn throttled(&self) -> Nanos;

    /// `None` where the kernel keeps none.
    fn cpu_accounts(&self) -> Option<CpuAccounts>;
}
