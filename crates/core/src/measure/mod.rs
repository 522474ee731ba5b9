//! Takes measurements, in worker processes.

mod accounts;
mod calibration;
mod client;
mod contention;
mod counted_run;
mod demand;
mod footprint;
mod forks;
mod groups;
mod inspections;
mod interleave;
mod launch;
mod layout;
mod load;
mod load_times;
mod local;
pub mod lock;
mod measured;
mod measurement;
mod neighbours;
mod operator_times;
mod page_faults;
mod pairs;
mod placement;
mod processes;
mod protocol;
mod readings;
mod samples;
mod scenario;
#[cfg(test)]
pub mod scripted;
mod series;
mod served;
mod stolen_time;
mod timer;
mod trends;
mod untimed;
mod warmup;
pub mod worker;

use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::Result;

pub use crate::stats::View;
pub use accounts::Accounts;
pub use calibration::Unscaled;
pub use contention::Threading;
pub use counted_run::CountedRuns;
pub use demand::{Demand, Demands};
pub use footprint::{Footprint, Weighing};
pub use groups::Group;
pub use launch::FirstRun;
pub use load_times::LoadTimes;
pub use local::LocalSide;
pub use measured::Measured;
pub use measurement::{Measurement, Overloaded};
pub use operator_times::OperatorTimes;
pub use processes::Processes;
pub use protocol::GREETING;
pub use readings::Details;
pub use samples::{Role, Samples};
pub use scenario::{Driver, Stage};
pub use series::Series;
pub use timer::Timer;
pub use trends::Trends;
pub use untimed::{deviation, runs_once, weigh};
pub use warmup::{Length, WarmUp};

use crate::backend::routine;
use crate::executable::Executable;
use crate::model::{Arguments, Evaluation, Inspection};
use crate::profile::{Allocator, DeviceChoice, ModelSource, Setup};
use crate::quantity::Nanos;
use crate::stats::Round;
use interleave::{Rota, Runner};
use load::{Shift, Traffic};
use neighbours::CpuAccounts;
use readings::{Batch, Loaded, WarmedUp};

pub const LAYERS_UNDER_LOAD: &str = "under `load`, callers are in different layers at once, and a request's wait belongs to none; time layers and operators in a profile without it";

/// A model or its baseline. Each has a worker process to itself.
#[derive(Clone, Debug)]
pub struct WorkerSpec {
    pub executable: Executable,
    pub model: ModelSource,
    pub setup: Setup,
    /// For two sides that run one executable. Where its code happens to lie moves a short model's time by some percent.
    pub fixed_addresses: bool,
}

impl WorkerSpec {
    pub fn runs_onnx(&self) -> bool {
        self.model.file().is_some_and(crate::formats::onnx::is_onnx)
    }

    /// Whether it can get ready beside another side without the two holding each other up much.
    fn keeps_to_one_cpu(&self) -> bool {
        self.setup.thread_count() == 1 && self.setup.device == DeviceChoice::Cpu
    }

    /// What its worker must start with.
    fn environment(&self) -> Vec<(&'static str, String)> {
        // libtorch has mimalloc on aarch64, and Rust code may anywhere. It reads this as it loads.
        let keeps_pages =
            (self.setup.allocator == Allocator::Steady).then(|| ("MIMALLOC_PURGE_DELAY", "-1".to_owned()));
        routine::environment(&self.model, &self.setup).into_iter().chain(keeps_pages).collect()
    }

    /// Whether the two workers are alike until they load their models.
    fn starts_like(&self, other: &Self) -> bool {
        (&self.executable, self.fixed_addresses, self.environment())
            == (&other.executable, other.fixed_addresses, other.environment())
    }
}

/// A process that was started for one side. Dropping it ends the process.
pub trait Worker: Runner {
    /// Waits until it has started, and checks that it speaks this version of the protocol.
    fn greet(&mut self) -> Result<()>;

    /// Does not wait.
    fn start_load(&mut self, time_first_run: bool) -> Result<()>;

    fn finish_load(&mut self) -> Result<Loaded>;

    /// In place of a load. The worker then ends.
    fn weigh(&mut self, wanted: Weighing) -> Result<Footprint>;

    fn inspect(&mut self, variant: usize) -> Result<Inspection>;

    /// Runs once, on another side's inputs if they are given.
    fn evaluate(&mut self, variant: usize, inputs: Option<Arguments>) -> Result<Evaluation>;

    /// Does not wait.
    fn start_warm_up(&mut self, wanted: warmup::WarmUp) -> Result<()>;

    fn finish_warm_up(&mut self) -> Result<WarmedUp>;

    /// From now on it keeps the memory that it frees, and it takes the pages for `bytes` at once. Does not wait.
    fn start_keeping_heap(&mut self, bytes: u64) -> Result<()>;

    /// Returns whether its allocator allows that.
    fn finish_keeping_heap(&mut self) -> Result<bool>;

    /// Returns whether it can slice its runs with the side at the other end of `socket`.
    fn take_baton(&mut self, socket: OwnedFd) -> Result<bool>;

    /// A whole round, for a side that takes turns with no other.
    fn sample(&mut self, rota: &Rota, round: Round) -> Result<Batch>;

    /// The same under load.
    fn serve(&mut self, traffic: Traffic) -> Result<Shift>;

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
