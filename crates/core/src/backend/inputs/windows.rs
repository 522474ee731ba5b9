//! Gives a random input other values in every run, so that no cache of results can answer the run.
//!
//! Generating new values for each run would be slow. The input is therefore a window on a longer series of values,
//! which is generated once, and only the start of the window changes. The number that chooses a run's window is
//! called its *draw*.

/// The number of positions at which a window can start, and so of the extra elements in a series. It is prime, so
/// that any step visits them all.
pub const POSITIONS: u64 = 65_521;

/// The window moves this far from one draw to the next, so successive windows of a small input share no element.
const STEP: u64 = 4_099;

/// Returns the element of the series at which the window of this draw starts. Draw 0 starts at the first.
pub fn start_of(draw: u64) -> u64 {
    draw % POSITIONS * STEP % POSITIONS
}
