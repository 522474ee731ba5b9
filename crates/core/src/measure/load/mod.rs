//! `load`: callers that share one model, and the requests that they serve. "Load" in docs/serving.md has the rules.

mod crew;
mod desk;
mod queue;

pub use crew::Crew;
#[cfg(test)]
pub use desk::Desk;
pub use desk::{Shift, Traffic};
pub use queue::{Queue, Request};
