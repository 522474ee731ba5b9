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

mod assemble;
mod backend;
mod baseline;
mod build;
mod cache;
mod count;
mod display;
mod executable;
mod explain;
mod files;
mod gate;
mod git;
mod harness;
mod hash;
mod judge;
mod measure;
mod model;
mod once;
mod patterns;
mod plan;
mod process_group;
mod profile;
mod python;
mod quantity;
mod record;
pub mod report;
mod sources;
mod stats;
#[cfg(test)]
mod testing;
#[doc(hidden)]
pub mod unstable;
mod wheels;

pub use backend::routine::Point;
pub use backend::{LayerGuard, layer};
pub use harness::Harness;
pub use report::Report;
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
