//! Starts worker processes, and is the controller's end of each.
//!
//! The rest of the controller sees only the traits [`Launcher`] and [`Worker`], so tests can put a machine with scripted
//! timings in the place of real processes.

mod printed_output;
mod processes;
#[cfg(test)]
pub mod scripted;
mod single_use;
mod spec;
mod traits;
mod worker_process;

pub use processes::Processes;
pub use single_use::{deviation, measure_memory, runs_once};
pub use spec::{COMPILER_CACHE_VARIABLE, WorkerSpec};
pub use traits::{Launcher, Worker};
