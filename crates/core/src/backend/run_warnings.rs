//! The warnings that any runtime can give cause for.

use std::collections::BTreeSet;

use crate::profile::Setup;
use crate::quantity::Fraction;
use crate::util::display::{abridged, printable, share};

const TOLERATED_LOSS: Fraction = Fraction(0.02);

pub const NOT_FINITE: &str = "the output holds NaN or infinity; check the inputs' `range` and the `dtype`";

pub fn steered_by_random_values(operator: &str) -> String {
    format!(
        "the model's work depends on its input's values (through {operator}), and those are random; give it a real input with `file`"
    )
}

/// `part` is that of the time which the kernels of these `names` have.
pub fn lost_kernels(part: Fraction, names: BTreeSet<&str>) -> Option<String> {
    (part > TOLERATED_LOSS).then(|| {
        let (part, names) = (share(part.0.min(1.0)), abridged(names.into_iter().map(printable)));
        format!("kernels with {part} of the time lead back to no node, and count as the model's own code: {names}")
    })
}

/// For a `device` that is not CUDA's.
pub fn idle_cuda_settings(setup: &Setup, device: &str) -> Option<String> {
    let idle = setup.tf32.or(setup.cudnn_benchmark);
    idle.map(|_| format!("`tf32` and `cudnn_benchmark` are for CUDA, and have no effect on {device}"))
}
