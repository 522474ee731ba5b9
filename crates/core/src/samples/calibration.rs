//! Works out how far to scale a profile's time limits for the speed of this machine.
//!
//! `--record` stores the time of a built-in workload as `calibration`. Where that workload now takes 1.3 times as long,
//! the limits are multiplied by 1.3.

use crate::profile::{Calibration, Workload};
use crate::protocol::Loaded;
use crate::quantity::{Nanos, Ratio};

/// Why time limits apply as they are written.
pub enum Unscaled {
    OnAccelerator(String),
    UnderLoad,
    OtherWorkload {
        then: Workload,
        now: Workload,
    },
    OtherThreads {
        then: usize,
        now: usize,
    },
    /// Every run of the workload was disturbed.
    Disturbed,
    TooFarApart {
        then: Nanos,
        now: Nanos,
    },
}

impl Unscaled {
    /// Beyond this the two machines differ too much for one workload to speak for a model.
    pub const LARGEST_SCALE: Ratio = Ratio(3.0);
}

/// Checks that `recorded` can apply to this worker, whatever the workload's time is.
pub fn applies(recorded: &Calibration, worker: &Loaded) -> Result<(), Unscaled> {
    let (then, now) = (&recorded.workload, &worker.workload);
    if worker.device != "cpu" {
        Err(Unscaled::OnAccelerator(worker.device.clone()))
    } else if (then.number, &then.build) != (now.number, &now.build) {
        Err(Unscaled::OtherWorkload { then: then.clone(), now: now.clone() })
    } else if let Some((then, now)) = then.threads.zip(now.threads).filter(|(then, now)| then != now) {
        Err(Unscaled::OtherThreads { then, now })
    } else {
        Ok(())
    }
}

/// Returns the factor for the limits. `now` is the workload's time on this machine.
pub fn scale(recorded: &Calibration, now: Nanos) -> Result<Ratio, Unscaled> {
    let scale = now / recorded.time;
    let is_near = (Unscaled::LARGEST_SCALE.inverse()..=Unscaled::LARGEST_SCALE).contains(&scale);
    if is_near { Ok(scale) } else { Err(Unscaled::TooFarApart { then: recorded.time, now }) }
}
