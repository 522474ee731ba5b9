//! The harness's own statistics, compiled again. Cargo optimises by the package, and the
//! simulations take minutes without optimisation.
#![allow(missing_docs, reason = "the module is private to the harness")]

// Its unit tests run with the harness's.
#[cfg(not(test))]
#[path = "../../../crates/core/src/stats/mod.rs"]
pub mod stats;
