//! A test harness that holds PyTorch models to latency and FLOPs budgets, layer by layer.
//!
//! Write budgets in `profiles.toml`, and give a test target with `harness = false` this `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     latency_budget::main()
//! }
//! ```
//!
//! [`Harness`] adds models written in Rust, and measures from a program. [`Report`] is what a run
//! found, and what `report.json` holds.

// Without libtorch only what `cargo-latency` needs is left in use.
#![cfg_attr(not(feature = "libtorch"), allow(dead_code, unused_imports))]

mod display;
mod files;
mod model;
mod profile;
pub mod report;
mod stats;
#[cfg(test)]
mod testing;
#[doc(hidden)]
pub mod unstable;

#[cfg(feature = "libtorch")]
mod count;
#[cfg(feature = "libtorch")]
mod gate;
#[cfg(feature = "libtorch")]
mod harness;
#[cfg(feature = "libtorch")]
mod measure;
#[cfg(feature = "libtorch")]
mod record;
#[cfg(feature = "libtorch")]
mod runtime;

#[cfg(feature = "libtorch")]
pub use harness::Harness;
pub use report::Report;
#[cfg(feature = "libtorch")]
pub use runtime::{LayerGuard, layer, tch};

/// Runs the cases of `profiles.toml`, with libtest's flags and the harness's own.
#[cfg(feature = "libtorch")]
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
#[cfg(feature = "criterion")]
pub fn bench() -> std::process::ExitCode {
    Harness::new().bench()
}
