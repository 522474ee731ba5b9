//! Aligns two sequences: finds the pairs of their items that keep both orders and have the highest total score. This is
//! Needleman and Wunsch's algorithm with free gaps, limited to a band around the diagonal for long sequences.
//! `leaves.rs` uses it to line up the candidate's layers with the baseline's.

/// Sequences with more pairs than this are compared only near the diagonal.
const MOST_CELLS: usize = 500_000;
/// The band around the diagonal is never narrower than this many columns.
const NARROWEST_BAND: usize = 64;

/// Returns the pairs of a row and a column, in order. A score of zero forbids a pair. Among equally good choices, the
/// earlier items are paired.
pub fn align(rows: usize, columns: usize, score: impl Fn(usize, usize) -> u32) -> Vec<(usize, usize)> {
    if rows == 0 || columns == 0 {
        return Vec::new();
    }
    // Each row's band must reach the next one's.
    let width = (MOST_CELLS / rows).max(NARROWEST_BAND + 2 * columns.div_ceil(rows)).min(columns);
    let band_start = |row: usize| (row * columns / rows).saturating_sub(width / 2).min(columns - width);
    // Each cell holds the best total score of the rows up to its row and the columns up to its column.
    let mut totals = vec![0_u32; rows * width];
    // This looks up the best total score of the first `rows` rows and the first `columns` columns.
    let best_total = |totals: &[u32], rows: usize, columns: usize| match rows.checked_sub(1) {
        Some(row) if columns > band_start(row) => totals[row * width + (columns - 1 - band_start(row)).min(width - 1)],
        _ => 0,
    };
    for row in 0..rows {
        let mut diagonal = best_total(&totals, row, band_start(row));
        let mut best = 0;
        for (cell, column) in (row * width..).zip(band_start(row)..band_start(row) + width) {
            let above = best_total(&totals, row, column + 1);
            best = best.max(above).max(diagonal + score(row, column));
            totals[cell] = best;
            diagonal = above;
        }
    }

    // Walking back from the last cell recovers the pairs that made the best total.
    let mut pairs = Vec::new();
    let mut rows = rows;
    let mut columns = columns;
    while let total @ 1.. = best_total(&totals, rows, columns) {
        if total == best_total(&totals, rows - 1, columns) {
            rows -= 1;
        } else if total == best_total(&totals, rows, columns - 1) {
            columns -= 1;
        } else {
            rows -= 1;
            columns -= 1;
            pairs.push((rows, columns));
        }
    }
    pairs.reverse();
    pairs
}
