//! The settings of ONNX Runtime's CUDA execution provider, which runs a session on an NVIDIA GPU. The library that the
//! harness fetches has no such provider, so this needs the user's own build.

use std::ffi::CString;

use anyhow::Result;
use latency_budget_core::profile::Setup;

use super::api::{Api, Handle, Release, c_string};
use super::binding::Destinations;

/// One GPU, and how a session is to use it. A setting that is `None` keeps ONNX Runtime's default.
#[derive(Clone, Copy)]
pub struct Cuda {
    pub index: usize,
    /// Whether products of 32-bit floats may be rounded to TF32.
    tf32: Option<bool>,
    /// Whether cuDNN tries every algorithm for each convolution, instead of choosing by its heuristics.
    search_algorithms: Option<bool>,
}

impl Cuda {
    /// Returns the default settings for the GPU with this index, which need not exist.
    pub fn at(index: usize) -> Self {
        Self { index, tf32: None, search_algorithms: None }
    }

    /// Takes on a profile's `tf32` and `cudnn_benchmark`.
    pub fn with_settings(self, setup: &Setup) -> Self {
        Self { tf32: setup.tf32, search_algorithms: setup.cudnn_benchmark, ..self }
    }

    /// Returns the destinations for runs that leave some outputs on this GPU. The list says so for each output.
    pub fn destinations(self, stays_on_the_device: Vec<bool>) -> Result<Destinations> {
        Destinations::new(c"Cuda", self.index, stays_on_the_device)
    }

    /// Adds the provider to the runtime's `options` for a session.
    pub(super) fn add_to(self, api: &'static Api, options: Handle) -> Result<()> {
        let search = |wanted| if wanted { "EXHAUSTIVE" } else { "HEURISTIC" };
        let settings = [
            (c"device_id", Some(self.index.to_string())),
            (c"use_tf32", self.tf32.map(|allowed| u8::from(allowed).to_string())),
            (c"cudnn_conv_algo_search", self.search_algorithms.map(|wanted| search(wanted).to_owned())),
        ];
        let mut keys = Vec::new();
        let mut values: Vec<CString> = Vec::new();
        for (key, value) in settings {
            if let Some(value) = value {
                keys.push(key.as_ptr());
                values.push(c_string(value)?);
            }
        }
        let pointers: Vec<_> = values.iter().map(|value| value.as_ptr()).collect();
        // SAFETY: both lists have the same length and outlive the calls, which copy what they are given.
        unsafe {
            let cuda = api.own(Release::CudaOptions, |out| api.create_cuda_options(out))?;
            api.update_cuda_options(cuda.handle, keys.as_ptr(), pointers.as_ptr(), keys.len())?;
            api.add_cuda(options, cuda.handle)
        }
    }
}
