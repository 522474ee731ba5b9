//! Implements the command `bisect`, which finds every commit in a range that made a profile slower.
//!
//! `search` chooses which commits to compare, and knows nothing of git or of models. `repository` builds those commits
//! and has the gate compare them, and `saved_steps` keeps the comparisons so that an interrupted search can go on.
//! `findings` runs the search for one profile, and turns its result into the report's.

mod findings;
mod repository;
mod saved_steps;
mod search;
#[cfg(test)]
mod tests;

pub use findings::search_profile;
pub use repository::{Observer, Request};
