//! The requests that the controller sends, and the replies that a worker gives.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::footprint::MemoryRequest;
use super::run_order::{RunOptions, RunOrder};
use super::traffic::Traffic;
use super::warm_up::WarmUp;
use crate::backend::Instrumentation;
use crate::model::Arguments;
use crate::profile::{ModelSource, Setup};
use crate::stats::Round;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub model: ModelSource,
    pub setup: Setup,
    pub time_first_run: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// In place of a job, to make a worker. Its channel and its output follow.
    Fork {
        layout: u64,
        scratch: Option<PathBuf>,
    },
    /// Waits for a worker that `Fork` made.
    Reap(i32),
    Load(Box<Job>),
    /// In place of a job, for a worker that does nothing else.
    MeasureMemory(Box<Job>, MemoryRequest),
    /// Each with a variant.
    Inspect(usize),
    Evaluate(usize, Option<Arguments>),
    WarmUp(WarmUp),
    /// With the bytes to have ready.
    KeepHeap(u64),
    /// Followed by its socket.
    ConnectTimeSlicer,
    Sample(RunOrder, Round),
    Serve(Traffic),
    Run(Instrumentation, RunOptions),
    TimeWorkload,
    PartNames,
    Details,
    CpuTime,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply<T> {
    /// A load or a run has ended, so the timeout starts again.
    Alive,
    Done(T),
    Failed(String),
    /// The machine lacks the device that the job asks for.
    Unavailable(String),
}
