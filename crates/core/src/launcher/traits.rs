//! The controller's view of a worker, and of the machine that workers run on.
//!
//! `processes` and `worker_process` implement these traits with real processes, and `scripted` does so for tests. A
//! method whose name begins with `start_` returns at once, and the matching `finish_` waits, so that two workers can
//! work at the same time.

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

    /// Has the worker load its model, and also time its very first run if that is asked for.
    fn start_load(&mut self, time_first_run: bool) -> Result<()>;

    fn finish_load(&mut self) -> Result<Loaded, LoadError>;

    /// Has a worker that has not loaded yet measure its load time and memory. The worker then ends.
    fn measure_memory(&mut self, wanted: MemoryRequest) -> Result<Footprint, LoadError>;

    /// Makes one traced run on a variant of the inputs, and returns all that is not a time.
    fn inspect(&mut self, variant: usize) -> Result<Inspection>;

    /// Runs once, on another side's inputs if they are given.
    fn evaluate(&mut self, variant: usize, inputs: Option<Arguments>) -> Result<Evaluation>;

    /// Has the worker run its model until that is warm.
    fn start_warm_up(&mut self, wanted: WarmUp) -> Result<()>;

    fn finish_warm_up(&mut self) -> Result<WarmedUp>;

    /// Has the worker keep the memory that it frees from now on, and take the pages for `bytes` at once.
    fn start_keeping_heap(&mut self, bytes: u64) -> Result<()>;

    /// Returns whether the worker's allocator allows that.
    fn finish_keeping_heap(&mut self) -> Result<bool>;

    /// Returns whether the worker can take time slices with the side at the other end of `socket`.
    fn connect_time_slicer(&mut self, socket: OwnedFd) -> Result<bool>;

    /// Takes a whole round of runs, for a side that takes turns with no other.
    fn sample(&mut self, order: &RunOrder, round: Round) -> Result<Batch>;

    /// Takes a whole round of requests under load.
    fn serve(&mut self, traffic: Traffic) -> Result<ServedRound>;

    /// Has the worker make a few runs that time each operator, for figures that no verdict rests on.
    fn start_details(&mut self) -> Result<()>;

    fn finish_details(&mut self) -> Result<Details>;

    /// Returns the CPU time that all of the worker's threads have used so far.
    fn cpu_time(&mut self) -> Result<Nanos>;

    /// From now on, none of the worker's threads runs between two requests.
    fn stop_when_idle(&mut self);

    /// Returns the end of what the worker has written to its standard output and error.
    fn printed(&self) -> String;
}

/// The machine that measurements come from.
pub trait Launcher {
    /// Starts a worker, and does not wait for it. `timeout` is the longest wait for the load, and for each run after
    /// it.
    fn start(&self, side: &WorkerSpec, timeout: Duration) -> Result<Box<dyn Worker + '_>>;

    /// Starts a worker quickly, as a copy of an idle one. The seed `layout` decides how its heap is laid out.
    fn fork(&self, side: &WorkerSpec, timeout: Duration, _layout: u64) -> Result<Box<dyn Worker + '_>> {
        self.start(side, timeout)
    }

    /// Returns the time since some fixed moment.
    fn now(&self) -> Duration;

    /// Returns for how long a CPU quota has held this job back so far.
    fn throttled(&self) -> Nanos;

    /// Returns what has become of the CPUs' time, or `None` where the kernel does not say.
    fn cpu_accounts(&self) -> Option<CpuAccounts>;
}
