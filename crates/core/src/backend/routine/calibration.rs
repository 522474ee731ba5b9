//! The calibration workload for routines, which is number 2. Its time tells how fast this machine runs Rust code, and a
//! profile can scale its time limits by that. Users' files record the time, so the work must never change.
//!
//! It is compiled by the user's Rust, with the user's flags. It allocates nothing, and `black_box` keeps each step from
//! being merged with the next or widened to the CPU's vectors.

use std::hint::black_box;

use crate::backend::runtime::Work;
use crate::profile::Workload;

/// The number of rows and of columns in the matrix.
const SIDE: usize = 64;
const STREAM_BYTES: usize = 1 << 20;
const TEXT_BYTES: usize = 8 << 10;
const TABLE_ENTRIES: usize = 16 << 10;

/// Returns the workload. It has arithmetic, memory traffic and look-ups in a table, as a model and its tokeniser do.
pub fn workload() -> (Workload, Work) {
    let matrix = vec![[[0.5_f32; 4]; SIDE / 4]; SIDE];
    let stream = vec![1_u8; STREAM_BYTES];
    let mut copy = vec![0_u8; STREAM_BYTES];
    let text: Vec<u8> = (0..TEXT_BYTES).map(|index| (index * index / 7 % 251) as u8).collect();
    let mut table = vec![0_u32; TABLE_ENTRIES];
    let run = move || {
        for _ in 0..2 {
            multiply(black_box(&matrix));
        }
        black_box(&mut copy).copy_from_slice(black_box(&stream));
        tally(black_box(&text), black_box(&mut table));
        Ok(())
    };
    (Workload { number: 2, build: env!("LATENCY_OPT_LEVEL").to_owned(), threads: None }, Box::new(run))
}

/// Multiplies the matrix by its transpose. It keeps four sums at a time, which is the width that every 64-bit CPU has.
#[inline(never)]
fn multiply(matrix: &[[[f32; 4]; SIDE / 4]]) {
    for row in matrix {
        for column in matrix {
            let mut sums = [0.0; 4];
            for (left, right) in black_box(row).iter().zip(black_box(column)) {
                (0..4).for_each(|lane| sums[lane] += left[lane] * right[lane]);
            }
            black_box(sums);
        }
    }
}

/// Hashes each prefix of `text`, and counts the hashes in `table`.
#[inline(never)]
fn tally(text: &[u8], table: &mut [u32]) {
    let mut hash = 0_u32;
    for byte in text {
        hash = (hash ^ u32::from(*byte)).wrapping_mul(16_777_619);
        let entry = &mut table[(hash >> 16) as usize % TABLE_ENTRIES];
        *entry = entry.wrapping_add(1);
    }
}
