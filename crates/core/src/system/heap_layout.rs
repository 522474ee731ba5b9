//! Varies where a model's allocations lie in memory, and prepares a heap that keeps what is freed.
//!
//! The addresses of a model's tensors are worth some percent of its time. If they stayed the same, that luck would pass
//! for a difference between two models. "Memory layout" in docs/internals/method.md has the method.

use super::malloc;
use crate::profile::Allocator;

/// Allocates `count` blocks whose sizes lie between two numbers of bytes, and frees a random half of them to leave
/// holes.
fn scattered(seed: u64, count: usize, [least, most]: [f64; 2]) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let block = |_| Vec::with_capacity((least * (most / least).powf(random.f64())) as usize);
    let mut blocks: Vec<Vec<u8>> = (0..count).map(block).collect();
    random.shuffle(&mut blocks);
    blocks.truncate(count / 2);
    std::hint::black_box(blocks)
}

/// Leaves permanent holes in the heap. Call it before a model is loaded.
pub fn shuffle_heap(seed: u64) {
    std::mem::forget(scattered(seed, 2000, [1.0, 16384.0]));
}

const PADDING_BLOCKS: usize = 40;

fn largest_padding(peak: u64) -> f64 {
    (peak as f64 / 5.0).clamp(128.0, f64::from(8 << 20))
}

/// Returns the bytes that a heap must have ready for any `padding`.
pub fn room_for_padding(peak: u64) -> u64 {
    PADDING_BLOCKS as u64 / 3 * largest_padding(peak) as u64
}

/// Has malloc keep what is freed from now on, and touches `bytes` of it, or runs would meet page faults as the heap
/// grew and would seem to keep memory. Returns whether the allocator allows that.
pub fn keep_heap(bytes: u64, allocator: Allocator) -> bool {
    const PIECE: usize = malloc::ALWAYS_MAPPED - (1 << 20);
    if allocator != Allocator::Steady && !malloc::keep_freed_memory() {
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

/// Hold the result during a run that allocates up to `peak` bytes, and its tensors will lie elsewhere than in the last
/// run.
pub fn padding(seed: u64, peak: u64) -> impl Sized {
    let largest = largest_padding(peak);
    scattered(seed, PADDING_BLOCKS, [largest / 128.0, largest])
}
