//! The cells, rows and captions that several of the terminal's tables have in common. A figure that was not measured is
//! an empty cell, and `grid.rs` drops a column in which every cell is empty.

use super::grid::{Row, Style};
use crate::report::types::Profile;
use crate::util::display::{count, duration};

/// Formats `value` with `show`, or returns an empty cell if there is none.
pub fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

/// Formats a count. A zero is left empty, so that the layers that do work stand out.
pub fn counted(value: Option<u64>) -> String {
    cell(value.filter(|value| *value > 0), |value| count(value as f64))
}

/// Returns the rows "Sum" and "Total" for the foot of a table whose times are in the column at this index.
pub fn sum_and_total(sum: Option<f64>, total: Option<f64>, column: usize) -> Vec<Row> {
    let row = |(label, time): (&str, Option<f64>)| {
        let mut cells = vec![String::new(); column + 1];
        cells[0] = label.to_owned();
        cells[column] = duration(time?);
        Some(Row { cells, alarming: false })
    };
    [("Sum", sum), ("Total", total)].into_iter().filter_map(row).collect()
}

/// Returns a line to go above a table of operators, which says what run they are from. It is empty if all runs are
/// alike.
pub fn counted_run_caption(profile: &Profile, style: Style) -> String {
    cell(profile.counted(), |run| style.prose(&format!("Operators for {}, the run that does most work:", run.name)))
}
