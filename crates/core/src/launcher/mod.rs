//! Starts worker processes, and is the controller's end of each.

pub use crate::measure::{Launcher, WorkerSpec, runs_once};
