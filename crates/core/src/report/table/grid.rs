//! Lays out rows of text in columns that fit the terminal's width. If a table is too wide, long text is cut and the
//! least important columns are dropped. This file knows nothing of reports, and it escapes control characters, since
//! names come from the model.

use itertools::Itertools;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::util::display::printable;

/// The number of spaces between two columns.
const GAP: usize = 2;
/// A column of text is cut to this width before any column is dropped.
const COMFORTABLE_TEXT: usize = 28;
const ROWS_BETWEEN_HEADINGS: usize = 50;

/// The terminal's width in characters, and whether to use colour in it.
#[derive(Clone, Copy)]
pub struct Style {
    pub width: usize,
    pub colour: bool,
}

/// The ways in which text can be made to stand out.
#[derive(Clone, Copy)]
pub enum Paint {
    /// The text is bold and underlined.
    Title,
    Bold,
    Red,
}

#[derive(Clone, Copy)]
pub struct Column {
    heading: &'static str,
    /// Text is aligned left and may be cut. A figure is aligned right and is never cut.
    is_text: bool,
    /// In a narrow terminal, the column with the highest number is dropped first. A column with zero always stays.
    expendable: u8,
}

/// Returns a column of text. The higher `expendable` is, the sooner the column is dropped, and with zero it never is.
pub const fn text(heading: &'static str, expendable: u8) -> Column {
    Column { heading, is_text: true, expendable }
}

/// Returns a column of figures. The higher `expendable` is, the sooner the column is dropped, and with zero it never
/// is.
pub const fn figure(heading: &'static str, expendable: u8) -> Column {
    Column { heading, is_text: false, expendable }
}

pub struct Row {
    pub cells: Vec<String>,
    /// Whether the row has a failed budget, and so is red.
    pub alarming: bool,
}

impl<const N: usize> From<[String; N]> for Row {
    fn from(cells: [String; N]) -> Self {
        Self { cells: cells.into(), alarming: false }
    }
}

impl Style {
    /// Wraps `text` in the ANSI codes for `paint`, if colour is on.
    pub fn paint(self, paint: Paint, text: &str) -> String {
        let code = match paint {
            Paint::Title => "1;4",
            Paint::Bold => "1",
            Paint::Red => "31",
        };
        if self.colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
    }

    /// Returns `text` as a paragraph that is wrapped to the width.
    pub fn prose(self, text: &str) -> String {
        let options = textwrap::Options::new(self.width).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(&printable(text), options) + "\n"
    }

    /// Returns `text` as a wrapped paragraph beside a label, in the layout of a failure's message.
    pub fn labelled(self, label: &str, text: &str) -> String {
        let first = format!("  {label:<13} ");
        let others = " ".repeat(16);
        let options = textwrap::Options::new(self.width).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(&printable(text), options.initial_indent(&first).subsequent_indent(&others).break_words(false))
            + "\n"
    }
}

/// Shortens `text` to `width`. It keeps the indentation and the end, which is where layers' names differ.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let indent = (text.len() - text.trim_start_matches(' ').len()).min(width / 2);
    let mut room = width.saturating_sub(indent + 1);
    let fits =
        |character: &char| room.checked_sub(character.width().unwrap_or(0)).inspect(|left| room = *left).is_some();
    let end: Vec<char> = text.chars().rev().take_while(fits).collect();
    format!("{}…{}", " ".repeat(indent), end.iter().rev().collect::<String>())
}

/// Returns the width of each column, which is zero for a column that is empty or does not fit.
fn widths(columns: &[Column], rows: &[Vec<String>], available: usize) -> Vec<usize> {
    let natural = |(index, column): (usize, &Column)| {
        let widest = rows.iter().filter_map(|row| row.get(index)).map(|cell| cell.width()).max().unwrap_or(0);
        if widest == 0 { 0 } else { widest.max(column.heading.width()) }
    };
    let mut widths: Vec<usize> = columns.iter().enumerate().map(natural).collect();
    // This gives the width of the whole table if its text columns are cut to `cap`.
    let total = |widths: &[usize], cap: usize| {
        let capped =
            widths.iter().zip(columns).map(|(width, column)| if column.is_text { cap.min(*width) } else { *width });
        capped.filter(|width| *width > 0).map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    };
    while total(&widths, COMFORTABLE_TEXT) > available {
        let droppable = (0..columns.len()).filter(|index| widths[*index] > 0 && columns[*index].expendable > 0);
        let Some(index) = droppable.max_by_key(|index| columns[*index].expendable) else { break };
        widths[index] = 0;
    }
    let cap = (4..=available).rev().find(|cap| total(&widths, *cap) <= available).unwrap_or(4);
    widths.iter().zip(columns).map(|(width, column)| if column.is_text { cap.min(*width) } else { *width }).collect()
}

/// Returns the table as text. The `footer` rows follow a rule, and may have fewer cells than there are columns.
pub fn grid(columns: &[Column], body: Vec<Row>, footer: Vec<Row>, style: Style) -> String {
    let body_rows = body.len();
    let (alarming, rows): (Vec<bool>, Vec<Vec<String>>) = body
        .into_iter()
        .chain(footer)
        .map(|row| (row.alarming, row.cells.iter().map(|cell| printable(cell)).collect()))
        .unzip();
    let widths = widths(columns, &rows, style.width);
    let line = |cells: &mut dyn Iterator<Item = &str>| {
        let mut shown = cells.zip(columns.iter().zip(&widths)).filter(|(_, (_, width))| **width > 0).map(
            |(cell, (column, width))| {
                let cell = cut(cell, *width);
                let padding = " ".repeat(width - cell.width());
                if column.is_text { cell + &padding } else { padding + &cell }
            },
        );
        shown.join(&" ".repeat(GAP)).trim_end().to_owned()
    };
    let heading = line(&mut columns.iter().map(|column| column.heading));
    let mut text = String::new();
    for (index, (row, alarming)) in rows.iter().zip(alarming).enumerate() {
        if index == body_rows {
            text += &format!("{}\n", "─".repeat(heading.width()));
        } else if index % ROWS_BETWEEN_HEADINGS == 0 && index < body_rows {
            text += &format!("{}\n", style.paint(Paint::Bold, &heading));
        }
        let row = line(&mut row.iter().map(String::as_str));
        text += &format!("{}\n", if alarming { style.paint(Paint::Red, &row) } else { row });
    }
    text
}
