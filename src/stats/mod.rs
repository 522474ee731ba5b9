//! From samples to intervals and verdicts. docs/method.md explains the reasoning.

mod interval;
mod schedule;
mod statistic;
mod verdict;

pub use interval::{Interval, Noise, spread};
pub use schedule::{Costs, Progress, Round, Schedule};
pub use statistic::{Statistic, median};
pub use verdict::{Check, Decision, Finding, split_risk};

/// Samples, one list for each process that took some.
pub type Series = Vec<Vec<f64>>;
