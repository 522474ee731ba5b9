//! How the controller asks a worker to warm up.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::backend::Instrumentation;

/// Warm-up stops after this long, even if the timings have not settled.
pub const LONGEST_WARM_UP: Duration = Duration::from_secs(10);

/// What a worker is to warm.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WarmUp {
    /// Besides the plain model.
    pub instrumentations: Vec<Instrumentation>,
    pub workload: bool,
    pub length: WarmUpLength,
    /// The variant that settles the timings, and is watched in detail.
    pub usual: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum WarmUpLength {
    /// As the profile asks.
    Runs(usize),
    /// As an earlier process needed.
    AsBefore(usize),
    /// But no longer than this, once there are runs to compare.
    UntilSettled(Duration),
}
