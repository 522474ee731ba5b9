//! From a profile's measurements to the outcome of each case.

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
