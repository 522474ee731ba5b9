//! The requests that the controller sends to a worker, and the replies that it gets.
//!
//! A worker's first request gives it its one job. Each later request gets any number of `Alive` replies, and then one
//! other. `launcher::Worker` has a method for each request, and `worker::server` answers them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::footprint::MemoryRequest;
use super::run_order::{RunOptions, RunOrder};
use super::traffic::Traffic;
use super::warm_up::WarmUp;
use crate::backend::Instrumentation;
use crate::backend::python::ImportStep;
use crate::model::Arguments;
use crate::profile::{ModelSource, Setup};
use crate::stats::Round;

/// The model that a worker is to load, and how it is to run it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub model: ModelSource,
    pub setup: Setup,
    pub time_first_run: bool,
}

/// What the controller asks of a worker.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Asks a worker that has no job to make a copy of itself. The copy's channel and its output pipe follow as files.
    Fork {
        layout: u64,
        scratch: Option<PathBuf>,
        /// What a Python worker imports before its first copy.
        imports: Vec<ImportStep>,
    },
    /// Waits for the end of the copy with this process id, and asks for its status.
    Reap(i32),
    /// Gives the worker its job.
    Load(Box<Job>),
    /// Gives the worker a job that it only measures the load time and memory of. It then ends.
    MeasureMemory(Box<Job>, MemoryRequest),
    /// Asks for one traced run on the variant of the inputs with this index.
    Inspect(usize),
    /// Asks for the outputs of one run on that variant, or on the other side's inputs if they are given.
    Evaluate(usize, Option<Arguments>),
    WarmUp(WarmUp),
    /// Asks the worker to keep the memory that it frees, and to have this many bytes ready.
    KeepHeap(u64),
    /// Prepares time slices with the other side. The socket that joins the two follows as a file.
    ConnectTimeSlicer,
    /// Asks for a whole round of runs of this side alone.
    Sample(RunOrder, Round),
    /// Asks for a round of requests under load.
    Serve(Traffic),
    /// Asks for this side's run of one pair.
    Run(Instrumentation, RunOptions),
    /// Asks for one run of the calibration workload.
    TimeWorkload,
    /// Asks for the names of the layers and kinds of operator that the timings refer to.
    PartNames,
    /// Asks for a few runs that time each operator.
    Details,
    /// Asks for the CPU time that the worker's process has used.
    CpuTime,
}

/// What a worker answers. `T` depends on the request.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply<T> {
    /// A load or a run has ended, so the controller's timeout starts again.
    Alive,
    Done(T),
    Failed(String),
    /// The machine lacks the device that the job asks for.
    Unavailable(String),
}
