//! A table to sort and filter, built column by column. A column that has nothing in it is left out.

use maud::{Markup, html};

use super::words::breakable;

/// A longer table starts folded, unless it begins with a failure.
const MOST_ROWS_UNFOLDED: usize = 30;
/// A shorter table is read more quickly than it is filtered.
const FEWEST_ROWS_TO_FILTER: usize = 6;

pub struct Cell {
    pub content: Markup,
    /// What a figure sorts by.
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
    /// The filter reads the cells of the class `name`. Those and `text` wrap, and a `figure` does not.
    class: &'static str,
    cells: Vec<Option<Cell>>,
}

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

    pub fn row_class(self, class: impl Fn(&'a Row) -> Option<&'static str>) -> Self {
        Self { row_classes: self.rows.iter().map(class).collect(), ..self }
    }

    pub fn column(mut self, heading: &str, class: &'static str, cell: impl Fn(&'a Row) -> Option<Cell>) -> Self {
        let cells: Vec<Option<Cell>> = self.rows.iter().map(cell).collect();
        if cells.iter().any(Option::is_some) {
            self.columns.push(Column { heading: heading.to_owned(), class, cells });
        }
        self
    }

    fn words(self, heading: &str, class: &'static str, text: impl Fn(&'a Row) -> String) -> Self {
        self.column(heading, class, |row| Some(text(row)).filter(|it| !it.is_empty()).map(|it| breakable(&it).into()))
    }

    /// A column that the filter searches.
    pub fn name(self, heading: &str, name: impl Fn(&'a Row) -> String) -> Self {
        self.words(heading, "name", name)
    }

    pub fn text(self, heading: &str, text: impl Fn(&'a Row) -> String) -> Self {
        self.words(heading, "text", text)
    }

    pub fn figure(self, heading: &str, value: impl Fn(&'a Row) -> Option<f64>, show: fn(f64) -> String) -> Self {
        self.column(heading, "figure", |row| value(row).map(|value| Cell::figure(value, show(value))))
    }

    /// `note` says how to read it.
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
