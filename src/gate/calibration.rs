//! How far to scale time limits for the speed of this machine.

use crate::display;
use crate::profile::Calibration;

/// Beyond this the two machines differ too much for one workload to speak for a model.
const LARGEST_SCALE: f64 = 3.0;

/// Why `calibration` cannot apply, whatever the workload's time.
pub fn obstacle(calibration: &Calibration, device: &str, torch: &str) -> Option<String> {
    if device != "cpu" {
        Some(format!("the calibration workload runs on the CPU, and says nothing of {device}"))
    } else if calibration.torch.split('+').next() != Some(torch) {
        Some(format!(
            "they were calibrated with libtorch {}, and this is {torch}; record them again",
            calibration.torch
        ))
    } else {
        None
    }
}

/// `now` is the workload's time here.
pub fn scale(calibration: &Calibration, now: f64) -> Result<f64, String> {
    let scale = now / calibration.nanos;
    if (1.0 / LARGEST_SCALE..=LARGEST_SCALE).contains(&scale) {
        return Ok(scale);
    }
    let (now, then) = (display::duration(now), display::duration(calibration.nanos));
    Err(format!(
        "the calibration workload takes {now} here and took {then} then, more than {LARGEST_SCALE}× apart; record budgets for this machine"
    ))
}
