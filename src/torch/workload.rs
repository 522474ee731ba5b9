//! Calibration workload 1, for libtorch's models. Users' files record its time, so it must never change.

use anyhow::Result;
use latency_budget_core::backend::Work;
use latency_budget_core::profile::Workload;
use tch::{Device, Kind, Tensor};

use super::device::torch_version;

/// Arithmetic, memory traffic and dispatch, in roughly the proportions of a small vision model.
pub fn workload() -> Result<(Workload, Work)> {
    let filled = |shape: &[i64]| Tensor::f_full(shape, 0.5, (Kind::Float, Device::Cpu));
    let (image, filters) = (filled(&[1, 32, 28, 28])?, filled(&[32, 32, 3, 3])?);
    let (stream, small) = (filled(&[1 << 18])?, filled(&[32, 32])?);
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
