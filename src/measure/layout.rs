//! Moves what a model allocates. Where its memory lies is worth some percent of its time, which would
//! pass for a difference between two models if it stayed the same.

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

/// Has the heap's pages ready for any `padding`, or the runs would meet page faults and seem to keep memory.
pub fn make_room(peak: u64) {
    drop(std::hint::black_box(vec![1_u8; peak as usize + PADDING_BLOCKS / 3 * largest_padding(peak) as usize]));
}

/// Hold this during a run that allocates up to `peak` bytes, and its tensors lie elsewhere than in the last.
pub fn padding(seed: u64, peak: u64) -> impl Sized {
    let largest = largest_padding(peak);
    scattered(seed, PADDING_BLOCKS, [largest / 128.0, largest])
}
