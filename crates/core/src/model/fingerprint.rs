//! A hash of a few of a weight's values, by which it is known under another name and in another format.

use crate::util::hash::hash;

const VALUES: usize = 16;

/// Between the values of a sample of some thousands. It is odd, so that they do not fall in one column.
pub fn step(elements: u64) -> u64 {
    (elements / 4096) | 1
}

pub fn places(elements: u64) -> impl Iterator<Item = u64> {
    (0..elements).step_by(step(elements) as usize).take(VALUES)
}

/// `None` for a constant weight, such as a fresh bias, which many layers have in common.
pub fn of(sample: &[f32]) -> Option<u64> {
    let bits: Vec<u32> = sample.iter().take(VALUES).map(|value| value.to_bits()).collect();
    bits.iter().any(|value| *value != bits[0]).then(|| hash(&bits))
}
