//! How the controller asks for a model's load time and memory, and what it gets back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::quantity::Nanos;

/// What to find besides the load time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct MemoryRequest {
    pub resident: bool,
    /// The limit in bytes, which says how fine the figure must be.
    pub growth: Option<f64>,
    pub max_time: Duration,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Resident {
    pub peak: u64,
    /// Before the model was loaded.
    pub idle: u64,
    /// By the end of loading.
    pub loading_peak: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Growth {
    pub bytes: u64,
    pub runs: usize,
}

/// Each error is why the figure cannot be seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Footprint {
    pub load: Nanos,
    pub resident: Option<Result<Resident, String>>,
    pub growth: Option<Result<Growth, String>>,
}
