//! The random numbers behind generated inputs.
//!
//! The algorithm is SplitMix64, from Steele, Lea and Flood, "Fast splittable pseudorandom number generators" (2014).
//! It is written out here because the candidate and the baseline must get the same values even when they are built
//! with different versions of a crate, and because it stays fast in a build without optimisation.

use std::f64::consts::TAU;

/// A stream of random numbers that its seed alone decides.
#[derive(Clone)]
pub struct RandomStream {
    state: u64,
    /// The Box-Muller transform makes normal numbers in pairs, and this is the second of the last pair.
    unused_normal: Option<f64>,
}

impl RandomStream {
    pub fn new(seed: u64) -> Self {
        Self { state: seed, unused_normal: None }
    }

    /// Returns 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// Returns a whole number from 0 up to `end`, which is left out.
    pub fn below(&mut self, end: u64) -> u64 {
        ((self.bits() as u128).wrapping_mul(end as u128) >> 64) as u64
    }

    /// Returns a number from 0 up to 1, which is left out.
    pub fn fraction(&mut self) -> f64 {
        const SMALLEST_STEP: f64 = 1.0 / (1_u64 << f64::MANTISSA_DIGITS) as f64;
        (self.bits() >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64 * SMALLEST_STEP
    }

    /// Returns a number from the standard normal distribution.
    pub fn normal(&mut self) -> f64 {
        if let Some(unused) = self.unused_normal {
            self.unused_normal = None;
            return unused;
        }
        let radius = (-2.0 * (1.0 - self.fraction()).ln()).sqrt();
        let angle = TAU * self.fraction();
        self.unused_normal = Some(radius * angle.sin());
        radius * angle.cos()
    }
}
