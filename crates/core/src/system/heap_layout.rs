//! Moves what a model allocates. Where its memory lies is worth some percent of its time, which would
//! pass for a difference between two models if it stayed the same.

use super::process;
use crate::profile::Allocator;

/// Half of `count` blocks, between `sizes` in bytes, with holes where the others were.
fn scattered(seed: u64, count: usize, [least, most]: [f64; 2]) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let block = |_| Vec::with_capacity((least * (most / least).powf(random.f64())) as usize);
    let mut blocks: Vec<Vec<u8>> = (0..count).map(block).collect();
    random.shuffle(&mut blocks);
    blocks.truncate(count / 2);
    std::hint::black_box(blocks)
}

/// For good, before a model is loaded.
pub fn shuffle_heap(seed: u64) {
    std::mem::forget(scattered(seed, 2000, [1.0, 16384.0]));
}

const PADDING_BLOCKS: usize = 40;

fn largest_padding(peak: u64) -> f64 {
    (peak as f64 / 5.0).clamp(128.0, f64::from(8 << 20))
}

/// What a heap must have ready for any `padding`.
pub fn room_for_padding(peak: u64) -> u64 {
    PADDING_BLOCKS as u64 / 3 * largest_padding(peak) as u64
}

/// Has malloc keep what is freed from now on, and touches `bytes` of it, or runs would meet page faults as the heap
/// grew and would seem to keep memory. Returns whether the allocator allows that.
pub fn keep_heap(bytes: u64, allocator: Allocator) -> bool {
    const PIECE: usize = process::ALWAYS_MAPPED - (1 << 20);
    if allocator != Allocator::Steady && !process::keep_freed_memory() {
        return false;
    }
    let sizes = (0..bytes as usize).step_by(PIECE).map(|start| PIECE.min(bytes as usize - start));
    let mut pieces: Vec<Vec<u8>> = std::hint::black_box(sizes.map(|size| vec![1; size]).collect());
    // A byte of each stays, so that they do not join into room for a block that a plain program would map.
    for piece in &mut pieces {
        piece.truncate(1);
        piece.shrink_to_fit();
    }
    std::mem::forget(pieces);
    true
}

/// Hold this during a run that allocates up to `peak` bytes, and its tensors lie elsewhere than in the last.
pub fn padding(seed: u64, peak: u64) -> impl Sized {
    let largest = largest_padding(peak);
    scattered(seed, PADDING_BLOCKS, [largest / 128.0, largest])
}
