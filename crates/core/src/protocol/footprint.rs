//! The request that asks a fresh worker for a model's load time and memory, and its answer.
//!
//! These are the figures behind the budgets `load_time`, `resident` and `growth`. `worker::footprint` measures them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::quantity::Nanos;

/// Says what a worker is to measure besides the load time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct MemoryRequest {
    /// Whether to measure the peak of the process's resident memory.
    pub resident: bool,
    /// The budget on growth in bytes a run, if there is one. A small budget needs more runs to check.
    pub growth: Option<f64>,
    /// The runs that measure growth end after this long.
    pub max_time: Duration,
}

/// The resident memory of a process that serves the model, in bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Resident {
    pub peak: u64,
    /// The process held this much before the model was loaded.
    pub idle: u64,
    /// The peak had reached this by the end of loading.
    pub loading_peak: u64,
}

/// The memory that a model keeps from each run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Growth {
    /// Each run kept this many bytes.
    pub bytes: u64,
    /// The figure comes from this many runs.
    pub runs: usize,
}

/// What a worker found. A figure is `None` if it was not asked for, and an error gives the reason why it cannot be
/// seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Footprint {
    /// The time that loading took.
    pub load: Nanos,
    pub resident: Option<Result<Resident, String>>,
    pub growth: Option<Result<Growth, String>>,
}
