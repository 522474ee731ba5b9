//! Reaches the outcome of each case from a profile's measurements.
//!
//! Counts and errors are settled at once, in `untimed`. Timing budgets go to the sampling loop in `sampling`, which
//! asks `timed` or `slowdown` for a judgement after each round. The statistics themselves are in `stats`.

mod outcome;
mod question;
mod sampling;
mod slowdown;
mod timed;
mod untimed;

pub use outcome::{Obstacle, Outcome};
pub use question::question;
pub use sampling::{decide, decide_load_time, survey_pairs};
pub use timed::Judgement;
pub use untimed::{KnownBeforeTiming, without_sampling};
