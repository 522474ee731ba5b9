//! A hash of a few of a weight's values, which identifies the weight after a rename or in another format. Every back
//! end samples the same elements, so equal weights get equal fingerprints. `pairing` uses them to tell which of the
//! baseline's layers a layer of the candidate is.

use crate::util::hash::hash;

/// The number of elements that go into a fingerprint.
const VALUES: usize = 16;

/// Returns the stride that samples a few thousand of a tensor's `elements`. The stride is odd, so that the sampled
/// elements do not all fall in one column.
pub fn step(elements: u64) -> u64 {
    (elements / 4096) | 1
}

/// Returns the indices of the elements that go into the fingerprint of a tensor of this size.
pub fn places(elements: u64) -> impl Iterator<Item = u64> {
    (0..elements).step_by(step(elements) as usize).take(VALUES)
}

/// Hashes the first values of `sample`. Returns `None` for a constant weight, such as a fresh bias, since many layers
/// have that in common.
pub fn of(sample: &[f32]) -> Option<u64> {
    let bits: Vec<u32> = sample.iter().take(VALUES).map(|value| value.to_bits()).collect();
    bits.iter().any(|value| *value != bits[0]).then(|| hash(&bits))
}
