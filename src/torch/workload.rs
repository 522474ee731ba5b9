//! The calibration workload for models that run on libtorch. It is a fixed piece of work whose time shows how fast this
//! machine is, so that a budget which was recorded on another can be scaled. Users' profiles store the time of this
//! workload under the number 1, so it must never change.

use anyhow::Result;
use latency_budget_core::backend::Work;
use latency_budget_core::profile::Workload;
use tch::{Device, Kind, Tensor};

use super::device::torch_version;

/// Returns the workload's identity, and a function that runs it once. It mixes arithmetic, memory traffic and dispatch
/// in roughly the proportions of a small vision model.
pub fn workload() -> Result<(Workload, Work)> {
    let filled = |shape: &[i64]| Tensor::f_full(shape, 0.5, (Kind::Float, Device::Cpu));
    let image = filled(&[1, 32, 28, 28])?;
    let filters = filled(&[32, 32, 3, 3])?;
    let stream = filled(&[1 << 18])?;
    let small = filled(&[32, 32])?;
    let run = move || {
        drop(image.f_conv2d(&filters, None::<Tensor>, [1, 1], [1, 1], [1, 1], 1)?);
        drop(stream.f_mul(&stream)?);
        for _ in 0..16 {
            drop(small.f_matmul(&small)?.f_relu()?);
        }
        Ok(())
    };
    Ok((Workload { number: 1, build: torch_version(), threads: Some(tch::get_num_threads() as usize) }, Box::new(run)))
}
