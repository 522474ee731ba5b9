//! Judges a `slowdown`, which compares the candidate with the baseline on pairs of runs.
//!
//! The two sides each run in a worker, and one such pair of workers is a process. Processes are the independent
//! samples. A `slowdown` limits two ratios of the candidate's time to the baseline's: that of the typical call, and
//! that of the whole stream of calls, which includes rare stalls. Each gets a confidence sequence, and the case passes
//! only if both are within the limit.
//!
//! Start reading in `comparison`. "A comparison" in `docs/internals/statistics.md` has the same rule in words.

mod comparison;
mod figure;
mod intervals;
mod process;
#[cfg(test)]
mod tests;

pub use comparison::{Basis, Comparison};
pub use figure::{Figure, typical_call_without_stalls};
pub use process::{Pair, Process, long_process_calls};
