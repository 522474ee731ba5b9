//! The controller's part of a measurement: it starts the workers, and asks them for rounds of runs.
//!
//! The loop that decides how many rounds to take is in `stats`. A [`Measurement`] is what that loop samples from.

mod demand;
mod inspections;
mod interruption;
mod launch;
mod load_times;
mod measurement;
mod one_at_a_time;
mod opening;
mod preparing;
mod queue;
mod quota;
mod rounds;
mod runs;
mod under_load;

pub use demand::{Demand, Demands};
pub use interruption::{Interruption, Overloaded};
pub use launch::FirstRun;
pub use load_times::LoadTimes;
pub use measurement::Measurement;
