//! Builds the HTML page's tables, column by column, from a slice of rows. A column with nothing in it is left out, and
//! a long table starts folded. `tables.js` lets the reader sort and filter what this file draws.

use maud::{Markup, html};

use super::words::breakable;

/// A table with more rows than this starts folded, unless it begins with a failure.
const MOST_ROWS_UNFOLDED: usize = 30;
/// A table with fewer rows than this shows no filter, since it is quicker to read than to search.
const FEWEST_ROWS_TO_FILTER: usize = 6;

pub struct Cell {
    pub content: Markup,
    /// The number that the cell sorts by, if it holds a figure.
    pub value: Option<f64>,
    pub is_over_its_limit: bool,
}

impl Cell {
    pub fn figure(value: f64, text: String) -> Self {
        Self { content: html! { (text) }, value: Some(value), is_over_its_limit: false }
    }
}

impl From<Markup> for Cell {
    fn from(content: Markup) -> Self {
        Self { content, value: None, is_over_its_limit: false }
    }
}

struct Column {
    heading: String,
    /// The CSS class of the column's cells. The filter searches those of the class `name`. A `name` or a `text` wraps,
    /// and a `figure` does not.
    class: &'static str,
    cells: Vec<Option<Cell>>,
}

/// A table that is being built, with one row for each of `rows`.
pub struct Table<'a, Row> {
    class: &'static str,
    rows: &'a [Row],
    row_classes: Vec<Option<&'static str>>,
    columns: Vec<Column>,
}

impl<'a, Row> Table<'a, Row> {
    pub fn new(class: &'static str, rows: &'a [Row]) -> Self {
        Self { class, rows, row_classes: vec![None; rows.len()], columns: Vec::new() }
    }

    /// Gives rows a CSS class, such as `failed`.
    pub fn row_class(self, class: impl Fn(&'a Row) -> Option<&'static str>) -> Self {
        Self { row_classes: self.rows.iter().map(class).collect(), ..self }
    }

    /// Adds a column, unless `cell` returns `None` for every row.
    pub fn column(mut self, heading: &str, class: &'static str, cell: impl Fn(&'a Row) -> Option<Cell>) -> Self {
        let cells: Vec<Option<Cell>> = self.rows.iter().map(cell).collect();
        if cells.iter().any(Option::is_some) {
            self.columns.push(Column { heading: heading.to_owned(), class, cells });
        }
        self
    }

    fn words(self, heading: &str, class: &'static str, text: impl Fn(&'a Row) -> String) -> Self {
        self.column(heading, class, |row| {
            Some(text(row)).filter(|text| !text.is_empty()).map(|text| breakable(&text).into())
        })
    }

    /// Adds a column of names, which the filter searches.
    pub fn name(self, heading: &str, name: impl Fn(&'a Row) -> String) -> Self {
        self.words(heading, "name", name)
    }

    /// Adds a column of text, which the filter does not search.
    pub fn text(self, heading: &str, text: impl Fn(&'a Row) -> String) -> Self {
        self.words(heading, "text", text)
    }

    /// Adds a column of numbers, which `show` formats.
    pub fn figure(self, heading: &str, value: impl Fn(&'a Row) -> Option<f64>, show: fn(f64) -> String) -> Self {
        self.column(heading, "figure", |row| value(row).map(|value| Cell::figure(value, show(value))))
    }

    /// Draws the table under `title`, or nothing if it has no rows. `note` says how to read it, and may be empty.
    pub fn render(self, title: &str, note: &str) -> Markup {
        let rows = self.rows.len();
        let starts_with_a_failure = self.row_classes.first() == Some(&Some("failed"));
        html! {
            @if rows > 0 {
                details.table open[rows <= MOST_ROWS_UNFOLDED || starts_with_a_failure] {
                    summary { (title) }
                    @if !note.is_empty() { p.note { (note) } }
                    div hidden[rows < FEWEST_ROWS_TO_FILTER] {
                        input type="search" autocomplete="off" placeholder="Filter by name or type" aria-label={ "Filter: " (title) };
                        " " output.note {}
                    }
                    div.scroll { table class=(self.class) {
                        thead { tr { @for column in &self.columns { th class=(column.class) { button { (column.heading) } } } } }
                        tbody { @for row in 0..rows { (self.row(row)) } }
                    } }
                }
            }
        }
    }

    fn row(&self, row: usize) -> Markup {
        html! {
            tr class=[self.row_classes[row]] {
                @for column in &self.columns {
                    @if let Some(cell) = &column.cells[row] {
                        td.(column.class).over[cell.is_over_its_limit] data-v=[cell.value.map(|value| value as f32)] { (cell.content) }
                    } @else {
                        td class=(column.class) {}
                    }
                }
            }
        }
    }
}
