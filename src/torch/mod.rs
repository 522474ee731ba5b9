//! The back end for libtorch, which runs PyTorch's formats and models that are written with tch.
//!
//! Start at `backend`, which sets libtorch up and loads a model, and at `torch_model`, which runs one for the core.
//! Each kind of model implements the trait in `format`: `script`, `export`, `compiled` and `rust_model`. `inputs` makes
//! what a model is called with, and `instrumenter` is how its layers and operators are timed. What tch cannot do is
//! done by the C++ in `shim`.
#![allow(unsafe_code)]
#![allow(clippy::unit_arg, reason = "`checked` wraps every shim call, those that return nothing too")]

mod arguments;
mod arrays;
mod backend;
mod callers;
mod compiled;
#[cfg(test)]
mod count_tests;
mod device;
mod element;
#[cfg(test)]
mod error_tests;
mod exchange;
mod export;
mod ffi;
mod format;
mod inputs;
mod instrumenter;
mod libraries;
mod observer;
mod operator_instrumenter;
mod placing;
mod run_recorder;
mod rust_model;
mod script;
#[cfg(test)]
mod simulated_device;
mod stopwatch;
mod strides;
mod tape;
mod torch_model;
mod value;
mod warnings;
mod weights;
mod workload;

pub use backend::{Libtorch, observer_for_routines};
#[cfg(feature = "internals")]
pub use {backend::TorchRuntime, device::inference_mode, torch_model::TorchModel};
