//! Decides how much to sample next, in which process, and when to stop. The confidence intervals hold wherever sampling
//! stops, so these rules only decide how the time is spent.
//!
//! `time_limits` says how long sampling may go on, and `next_round` fills that time. "Sampling" in
//! `docs/internals/statistics.md` has the same rules in words.

mod next_round;
mod open_case;
mod time_limits;

pub use next_round::Schedule;
pub use open_case::OpenCase;
pub use time_limits::USUAL_TIME;
