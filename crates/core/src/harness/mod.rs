//! The test executable as a user meets it: its command line, what it prints, and its exit status.
//!
//! `entry_points` has the functions that a user's `main` ends up in. `dispatch` reads the profile file and starts what
//! the command line asks for, which is `checking`, `listing`, `recording`, `compare`, `bisecting` or one case for `nextest`. Each of
//! those has `gate` or `record` do the measuring, and prints through `progress` and `output`.

mod arguments;
mod bisecting;
mod checking;
mod compare;
#[cfg(feature = "criterion")]
mod criterion;
mod dispatch;
mod entry_points;
mod filter;
mod invocation;
mod libtest_output;
mod listing;
mod locations;
mod nextest;
mod output;
mod progress;
mod recording;

pub use arguments::{helper_command, parse_min_slowdown, test_command};
#[cfg(feature = "criterion")]
pub use entry_points::bench;
pub use entry_points::{measure, run, run_with};
pub use locations::wheels_project;
