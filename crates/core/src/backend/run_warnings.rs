//! The wording of the warnings that more than one back end gives, so that they read the same for every format. A back
//! end returns them from `Runtime::warnings` or in its model's `Structure`.

use std::collections::BTreeSet;

use crate::profile::Setup;
use crate::quantity::Fraction;
use crate::util::display::{abridged, printable, share};

/// Kernels that belong to no layer may have up to this share of a run's time without a warning.
const TOLERATED_LOSS: Fraction = Fraction(0.02);

/// The warning for a model whose output is not finite.
pub const NOT_FINITE: &str = "the output holds NaN or infinity; check the inputs' `range` and the `dtype`";

/// Returns the warning for a model in which random input values reach `operator` and decide how much work is done.
pub fn steered_by_random_values(operator: &str) -> String {
    format!(
        "the model's work depends on its input's values (through {operator}), and those are random; give it a real input with `file`"
    )
}

/// Returns a warning about the kernels that cannot be traced to a node of the model, if their share of the time
/// matters.
pub fn untraced_kernels(share_of_time: Fraction, names: BTreeSet<&str>) -> Option<String> {
    (share_of_time > TOLERATED_LOSS).then(|| {
        let part = share(share_of_time.0.min(1.0));
        let names = abridged(names.into_iter().map(printable));
        format!("kernels with {part} of the time lead back to no node, and count as the model's own code: {names}")
    })
}

/// Returns a warning if the profile has settings for CUDA. Call it only for a `device` that is not a CUDA device.
pub fn unused_cuda_settings(setup: &Setup, device: &str) -> Option<String> {
    let cuda_setting = setup.tf32.or(setup.cudnn_benchmark);
    cuda_setting.map(|_| format!("`tf32` and `cudnn_benchmark` are for CUDA, and have no effect on {device}"))
}
