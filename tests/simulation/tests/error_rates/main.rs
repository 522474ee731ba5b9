//! Seeded simulations that measure how often the harness's verdicts are wrong. Each drives the real sampling loop and
//! the real statistics on made-up or recorded timings, with a clock that only counts.
//!
//! `cargo test -p simulation -- --nocapture` prints the rates, and `SIMULATED_PROFILES=4000` before it makes them finer.

mod support;

mod comparisons;
mod recorded_timings;
mod synthetic_timings;
