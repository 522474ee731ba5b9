//! What the simulations share. This folder holds no tests.

mod error_counts;
mod simulated_profile;
mod timings;

pub use error_counts::*;
pub use simulated_profile::*;
pub use timings::*;
