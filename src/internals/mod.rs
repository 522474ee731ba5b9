//! What this project's own tests and benchmarks use to run a model in their own process, without a worker.
//!
//! It is built only with the feature `internals`, and is not a stable API.

#[cfg(feature = "libtorch")]
mod in_process;
#[cfg(feature = "onnx")]
pub mod onnx;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod scenario;

#[cfg(feature = "libtorch")]
pub use in_process::InProcess;
pub use latency_budget_core::backend::Instrumentation;
pub use latency_budget_core::system::malloc::trim_heap;
pub use latency_budget_core::tooling::{Exports, save};
#[cfg(any(feature = "libtorch", feature = "onnx"))]
pub use scenario::Driven;
