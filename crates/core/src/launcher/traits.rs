//! The controller's view of a worker, and of the machine that workers run on.

use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::Result;

use super::spec::WorkerSpec;
use crate::backend::LoadError;
use crate::model::{Arguments, Evaluation, Inspection};
use crate::protocol::{
    Batch, Details, Footprint, Loaded, MemoryRequest, RunOrder, Runner, ServedRound, Traffic, WarmUp, WarmedUp,
};
use crate::quantity::Nanos;
use crate::stats::Round;
use crate::system::neighbours::CpuAccounts;

/// A process that was started for one side. Dropping it ends the process.
pub trait Worker: Runner {
    /// Waits until it has started, and checks that it speaks this version of the protocol.
    fn greet(&mut self) -> Result<()>;

    /// Does not wait.
    fn start_load(&mut self, time_first_run: bool) -> Result<()>;

    fn finish_load(&mut self) -> Result<Loaded, LoadError>;

    /// In place of a load. The worker then ends.
    fn measure_memory(&mut self, wanted: MemoryRequest) -> Result<Footprint, LoadError>;

    fn inspect(&mut self, variant: usize) -> Result<Inspection>;

    /// Runs once, on another side's inputs if they are given.
    fn evaluate(&mut self, variant: usize, inputs: Option<Arguments>) -> Result<Evaluation>;

    /// Does not wait.
    fn start_warm_up(&mut self, wanted: WarmUp) -> Result<()>;

    fn finish_warm_up(&mut self) -> Result<WarmedUp>;

    /// From now on it keeps the memory that it frees, and it takes the pages for `bytes` at once. Does not wait.
    fn start_keeping_heap(&mut self, bytes: u64) -> Result<()>;

    /// Returns whether its allocator allows that.
    fn finish_keeping_heap(&mut self) -> Result<bool>;

    /// Returns whether it can slice its runs with the side at the other end of `socket`.
    fn connect_time_slicer(&mut self, socket: OwnedFd) -> Result<bool>;

    /// A whole round, for a side that takes turns with no other.
    fn sample(&mut self, order: &RunOrder, round: Round) -> Result<Batch>;

    /// The same under load.
    fn serve(&mut self, traffic: Traffic) -> Result<ServedRound>;

    /// For figures that no verdict rests on. Does not wait.
    fn start_details(&mut self) -> Result<()>;

    fn finish_details(&mut self) -> Result<Details>;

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
    fn start(&self, side: &WorkerSpec, timeout: Duration) -> Result<Box<dyn Worker + '_>>;

    /// The same, but quickly, and with a heap that is laid out by the seed `layout`.
    fn fork(&self, side: &WorkerSpec, timeout: Duration, _layout: u64) -> Result<Box<dyn Worker + '_>> {
        self.start(side, timeout)
    }

    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// For how long a CPU quota has held this job back so far.
    fn throttled(&self) -> Nanos;

    /// `None` where the kernel keeps none.
    fn cpu_accounts(&self) -> Option<CpuAccounts>;
}
