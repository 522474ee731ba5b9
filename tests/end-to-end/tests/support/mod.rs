//! What the end-to-end tests share. This folder holds no tests.
//!
//! A test writes a [`Project`], runs a harness in it, and asserts on the [`FinishedRun`]. The items that nearly every
//! test needs are re-exported here.

pub mod array_files;
mod finished_run;
pub mod manual;
mod paths;
mod profile_tables;
mod project;
#[cfg(feature = "libtorch")]
pub mod pytorch_comparison;
pub mod pytorch_records;
#[cfg(feature = "onnx")]
pub mod stand_in_models;
mod waiting;

pub use finished_run::{FinishedRun, assert_contains};
pub use paths::{fixture, root};
pub use profile_tables::{LIGHT_CONVOLUTIONS, numbered_profiles, profile, routine};
pub use project::{Project, run, run_without_libtorch};
pub use waiting::{in_process_lock, wait_until, wait_until_gone};
