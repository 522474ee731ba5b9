//! The back end that runs ONNX models on ONNX Runtime. It implements the core's traits `Backend`, `Runtime` and
//! `Model`. ONNX Runtime is loaded at run time, so nothing here is linked to it.
//!
//! The total time is that of an ordinary run. The layers take more work, because ONNX Runtime does not run the *nodes*
//! of the file. It optimises the graph and runs *kernels*, each of which may stand for several nodes. So this crate
//! profiles the kernels, traces each back to its nodes, and finds the layer of each node.
//!
//! | Module | Job |
//! |---|---|
//! | `backend`, `onnx_model` | Implement the core's traits. Start reading here |
//! | `runtime` | Fetches ONNX Runtime, and wraps its C API |
//! | `graph` | Holds a file's nodes and tensors |
//! | `ops` | Knows the operators, and counts their multiply-accumulates (MACs) |
//! | `analysis` | Finds each node's layer, the parameters, and the nodes behind each kernel |
//! | `inputs` | Makes the inputs of each run |
//! | `timing` | Gets each kernel's time from ONNX Runtime's profiler |
//! | `kernels`, `instrumenter` | Turn the kernels of a run into the times and the calls of layers |
#![allow(unsafe_code)]
#![allow(missing_docs, reason = "the crate has no stable API of its own")]

mod analysis;
mod array;
mod backend;
mod calibration;
mod device;
mod graph;
mod inputs;
mod instrumenter;
mod kernels;
mod model_file;
mod onnx_model;
mod ops;
mod runtime;
mod seeding;
mod synthetic;
#[cfg(test)]
#[path = "../../../tests/support/unit_tests.rs"]
mod testing;
mod timing;
mod warnings;

pub use backend::{OnnxRuntime, check_inputs};
pub use runtime::{Api, LIBRARY_VARIABLE, Library};
