//! Runs `torch.export` archives, for which libtorch has no runner of its own.
//!
//! The core crate's `formats::pytorch::export` reads the archive. Here `compiler` turns its graph into a flat list of
//! `steps` on numbered registers, and `interpreter` hands those to the C++ shim, which calls the operators through
//! libtorch's dispatcher. `exported` puts these together as a model format, and is the place to start reading.

mod buffers;
mod compiler;
mod control_flow;
#[cfg(test)]
mod damaged_archive_tests;
mod example_inputs;
mod exported;
mod graph_boundary;
mod interpreter;
pub mod nesting;
mod outline;
mod ownership;
mod requirements;
mod stand_ins;
mod steps;
mod stored_tensors;
mod wrappers;

pub use example_inputs::example_inputs_of;
pub use exported::{ExportedModel, REFERENCE_FORM};
