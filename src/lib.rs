//! A test harness that holds PyTorch and ONNX models and Rust code to latency and FLOPs budgets, layer by layer.
//!
//! Write budgets in `profiles.toml`, and give a test target with `harness = false` this `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     latency_budget::main()
//! }
//! ```
//!
//! [`Harness`] adds routines and models written in Rust, and measures from a program. [`Report`] is what a run
//! found, and what `report.json` holds.

mod harness;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
#[cfg(feature = "python")]
mod python;
#[cfg(feature = "libtorch")]
mod tch_models;
#[cfg(all(test, feature = "libtorch"))]
#[path = "../tests/support/unit_tests.rs"]
mod testing;
#[cfg(feature = "libtorch")]
mod torch;

pub use harness::Harness;
pub use latency_budget_core::backend::routine::Point;
pub use latency_budget_core::backend::{LayerGuard, layer};
pub use latency_budget_core::report::{self, Report};
#[cfg(feature = "libtorch")]
pub use tch;

/// Runs the cases of `profiles.toml`, with libtest's flags and the harness's own.
pub fn main() -> std::process::ExitCode {
    Harness::new().run()
}

/// Runs the profiles of `profiles.toml` as criterion benchmarks. See [`Harness::bench`].
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     latency_budget::bench()
/// }
/// ```
#[cfg(feature = "bench")]
pub fn bench() -> std::process::ExitCode {
    Harness::new().bench()
}
