//! How the controller asks a worker to warm its model up. `worker::warm_up` does that, and answers with a `WarmedUp`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::backend::Instrumentation;

/// Warm-up stops after this long, even if the timings have not settled.
pub const LONGEST_WARM_UP: Duration = Duration::from_secs(10);

/// Says what a worker is to warm, and for how long.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WarmUp {
    /// These kinds of run are warmed besides the plain one.
    pub instrumentations: Vec<Instrumentation>,
    /// Whether the calibration workload is warmed too.
    pub workload: bool,
    pub length: WarmUpLength,
    /// The variant of the inputs on which the timings must settle. The runs that time each operator have it too.
    pub usual: usize,
}

/// How many plain runs a warm-up has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum WarmUpLength {
    /// The profile's `warmup` asks for this many.
    Runs(usize),
    /// An earlier process needed this many.
    AsBefore(usize),
    /// The runs go on until their times settle, or until this long has passed and there are runs to compare.
    UntilSettled(Duration),
}
