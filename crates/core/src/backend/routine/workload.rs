//! Calibration workload 2, for routines. Users' files record its time, so it must never change.
//!
//! It is compiled by the user's Rust, with the user's flags. It allocates nothing, and `black_box`
//! keeps each step from being merged with the next or widened to the CPU's vectors.

use std::hint::black_box;

use crate::backend::Work;
use crate::profile::Workload;

const SIDE: usize = 64;
const STREAM_BYTES: usize = 1 << 20;
const TEXT_BYTES: usize = 8 << 10;
const TABLE_ENTRIES: usize = 16 << 10;

/// Arithmetic, memory traffic and look-ups in a table, as in a model and its tokeniser.
pub fn workload() -> (Workload, Work) {
    let matrix = vec![[[0.5_f32; 4]; SIDE / 4]; SIDE];
    let (stream, mut copy) = (vec![1_u8; STREAM_BYTES], vec![0_u8; STREAM_BYTES]);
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

/// Four sums at a time, which is as wide as every 64-bit CPU goes.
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

#[inline(never)]
fn tally(text: &[u8], table: &mut [u32]) {
    let mut hash = 0_u32;
    for byte in text {
        hash = (hash ^ u32::from(*byte)).wrapping_mul(16_777_619);
        let entry = &mut table[(hash >> 16) as usize % TABLE_ENTRIES];
        *entry = entry.wrapping_add(1);
    }
}
