//! The order-keeping pairs of two sequences with the highest total score: Needleman and Wunsch's
//! alignment, with free gaps.

/// Sequences with more pairs than this are compared only near the diagonal.
const MOST_CELLS: usize = 500_000;
const NARROWEST_BAND: usize = 64;

/// A score of zero forbids a pair. Among equal choices, the earlier items are paired.
pub fn align(rows: usize, columns: usize, score: impl Fn(usize, usize) -> u32) -> Vec<(usize, usize)> {
    if rows == 0 || columns == 0 {
        return Vec::new();
    }
    // Each row's band must reach the next one's.
    let width = (MOST_CELLS / rows).max(NARROWEST_BAND + 2 * columns.div_ceil(rows)).min(columns);
    let start = |row: usize| (row * columns / rows).saturating_sub(width / 2).min(columns - width);
    // The best total for the rows up to each, and the columns up to each of its band.
    let mut totals = vec![0_u32; rows * width];
    let before = |totals: &[u32], rows: usize, columns: usize| match rows.checked_sub(1) {
        Some(row) if columns > start(row) => totals[row * width + (columns - 1 - start(row)).min(width - 1)],
        _ => 0,
    };
    for row in 0..rows {
        let (mut diagonal, mut best) = (before(&totals, row, start(row)), 0);
        for (cell, column) in (row * width..).zip(start(row)..start(row) + width) {
            let above = before(&totals, row, column + 1);
            best = best.max(above).max(diagonal + score(row, column));
            (totals[cell], diagonal) = (best, above);
        }
    }
    let (mut pairs, mut rows, mut columns) = (Vec::new(), rows, columns);
    while let total @ 1.. = before(&totals, rows, columns) {
        if total == before(&totals, rows - 1, columns) {
            rows -= 1;
        } else if total == before(&totals, rows, columns - 1) {
            columns -= 1;
        } else {
            (rows, columns) = (rows - 1, columns - 1);
            pairs.push((rows, columns));
        }
    }
    pairs.reverse();
    pairs
}
