//! Judges an absolute limit, which is a `latency`, `share`, `throughput`, `first_run` or `load_time`. The interval is
//! the same confidence sequence over processes that a comparison has. But no baseline cancels the machine's speed here,
//! and a tail percentile is set by rare runs, so the interval is widened for machine drift and for bursts.
//!
//! Start reading in `decision`. "An absolute limit" in `docs/internals/statistics.md` has the same rule in words.

mod burst_widths;
mod check;
mod decision;
mod widths;

pub use check::AbsoluteLimit;
