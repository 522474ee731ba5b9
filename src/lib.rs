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

mod count;
mod display;
mod files;
mod gate;
mod harness;
mod measure;
mod model;
mod profile;
mod record;
pub mod report;
mod runtime;
mod stats;
#[cfg(test)]
mod testing;
#[doc(hidden)]
pub mod unstable;

pub use harness::Harness;
pub use report::Report;
pub use runtime::{LayerGuard, layer, tch};

/// Runs the cases of `profiles.toml`, with libtest's flags and the harness's own.
pub fn main() -> std::process::ExitCode {
    Harness::new().run()
}
