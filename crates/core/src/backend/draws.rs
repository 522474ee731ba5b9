//! Other values for a generated input in every run, at little cost: the input is a window on a longer series of
//! them, and the window moves.

/// The places of the window. It is prime, so that any step visits them all.
pub const PLACES: u64 = 65_521;
/// Successive windows of a small input then share no value.
const STEP: u64 = 4_099;

pub fn place(draw: u64) -> u64 {
    draw % PLACES * STEP % PLACES
}
