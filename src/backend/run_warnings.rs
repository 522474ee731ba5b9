//! The warnings that any runtime can give cause for.

use crate::profile::Setup;

pub const NOT_FINITE: &str = "the output holds NaN or infinity; check the inputs' `range` and the `dtype`";

pub fn steered_by_random_values(operator: &str) -> String {
    format!(
        "the model's work depends on its input's values (through {operator}), and those are random; give it a real input with `file`"
    )
}

/// For a `device` that is not CUDA's.
pub fn idle_cuda_settings(setup: &Setup, device: &str) -> Option<String> {
    let idle = setup.tf32.or(setup.cudnn_benchmark);
    idle.map(|_| format!("`tf32` and `cudnn_benchmark` are for CUDA, and have no effect on {device}"))
}
