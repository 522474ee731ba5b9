//! TOML values that remember their place in the file, with methods that read them as strings, numbers, paths and so on.
//! Every reader of a profile's keys is built from these methods. A value of the wrong form gives a `Problem` that
//! points at it and says what was expected.

use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::source::Problem;
use super::units::{self, Parsed};
use crate::quantity::Nanos;
use crate::util::display::did_you_mean;

/// A value that was read from the file, or the mistake that prevented it.
pub type Read<T> = Result<T, Problem>;

pub enum Value {
    Text(String),
    Integer(i64),
    Float(f64),
    Bool(bool),
    Array(Vec<Node>),
    Table(Vec<Entry>),
    /// A value that no key takes, such as a date. The text describes it for an error message.
    Other(&'static str),
}

/// A value with its place in the file.
pub struct Node {
    pub value: Value,
    /// The bytes of the file that hold the value.
    pub span: Range<usize>,
}

/// A key of a table, with its value.
pub struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    /// Whether the key follows a dot, as `b` does in `a.b = 1` and not in `a = { b = 1 }`.
    pub dotted: bool,
    pub node: Node,
}

/// Parses `text`, and returns its top-level entries. Every table's entries are in the order of the file.
pub fn parse(text: &str) -> Result<Vec<Entry>, Vec<Problem>> {
    let (table, errors) = DeTable::parse_recoverable(text);
    if errors.is_empty() {
        return Ok(entries(table.get_ref(), text));
    }
    let mut problems: Vec<Problem> = errors.iter().map(|error| syntax_problem(error, text)).collect();
    problems.sort_by_key(|problem| problem.span.start);
    // The parser recovers badly within a line, so only the first error of each is real.
    problems.dedup_by(|later, first| !text[first.span.start..later.span.start].contains('\n'));
    Err(problems)
}

/// Turns the TOML parser's error into a problem, with a hint if its line shows a common mistake.
fn syntax_problem(error: &toml::de::Error, text: &str) -> Problem {
    let span = error.span().unwrap_or(0..0);
    let boundary = |offset: usize| (0..=offset).rev().find(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let span = boundary(span.start)..boundary(span.end);
    let line = text[text[..span.start].rfind('\n').map_or(0, |at| at + 1)..].lines().next().unwrap_or_default();
    let key = line.split('=').next().unwrap_or_default();
    let hint = if line.contains(['“', '”', '‘', '’']) {
        "; use straight quotes"
    } else if line.contains(is_invisible) {
        "; this line holds a no-break space or another invisible character, so type it again"
    } else if line.contains('\\') {
        "; write paths with forward slashes, or in 'single quotes'"
    } else if key.contains(['*', '?']) && !key.contains(['"', '\'']) {
        "; put a pattern in quotes"
    } else if line.contains("p99.9") {
        "; write p99.9 as p99_9"
    } else if error.message().contains("extend") || error.message().contains("duplicate") {
        "; where a layer and its child both have budgets, quote the child's name, like \"layer1.0\""
    } else {
        ""
    };
    Problem { span, message: format!("{}{hint}", error.message().trim()) }
}

/// Returns whether `character` is one of the invisible ones that come with text pasted from a web page or a chat.
fn is_invisible(character: char) -> bool {
    (character.is_whitespace() && !character.is_ascii()) || matches!(character, '\u{200b}' | '\u{feff}')
}

fn entries(table: &DeTable, text: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = table
        .iter()
        .map(|(key, value)| Entry {
            key: key.get_ref().to_string(),
            key_span: key.span(),
            dotted: text[..key.span().start].trim_end_matches([' ', '\t']).ends_with('.'),
            node: node(value, text),
        })
        .collect();
    entries.sort_by_key(|entry| entry.key_span.start);
    entries
}

fn node(spanned: &Spanned<DeValue>, text: &str) -> Node {
    let value = match spanned.get_ref() {
        DeValue::String(string) => Value::Text(string.to_string()),
        DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
            .map_or(Value::Other("an integer beyond 64 bits"), Value::Integer),
        DeValue::Float(float) => float.as_str().parse().map_or(Value::Other("a malformed number"), Value::Float),
        DeValue::Boolean(flag) => Value::Bool(*flag),
        DeValue::Datetime(_) => Value::Other("a date"),
        DeValue::Array(items) => Value::Array(items.iter().map(|item| node(item, text)).collect()),
        DeValue::Table(table) => Value::Table(entries(table, text)),
    };
    Node { value, span: spanned.span() }
}

pub fn find<'a>(table: &'a [Entry], key: &str) -> Option<&'a Entry> {
    table.iter().find(|entry| entry.key == key)
}

impl Entry {
    /// Returns a problem that points at the key.
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { span: self.key_span.clone(), message: message.into() }
    }

    /// Returns the problem that the key is not one of `valid`, with the nearest of those as a suggestion.
    pub fn unknown<'a>(&self, valid: impl IntoIterator<Item = &'a str>) -> Problem {
        self.problem(format!("unknown key `{}`{}", self.key, did_you_mean(&self.key, valid)))
    }
}

impl Node {
    /// Returns a problem that points at the value.
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { span: self.span.clone(), message: message.into() }
    }

    /// Returns the problem that the value is not `what`, and says what it is instead.
    pub fn expected(&self, what: &str) -> Problem {
        let found = match &self.value {
            Value::Text(text) if text.parse::<f64>().is_ok() || text.parse::<bool>().is_ok() => {
                format!("\"{text}\", which the quotes make a string")
            }
            Value::Text(text) => format!("\"{text}\""),
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => format!("{number:?}"),
            Value::Bool(flag) => flag.to_string(),
            Value::Array(_) => "an array".to_owned(),
            Value::Table(_) => "a table".to_owned(),
            Value::Other(what) => (*what).to_owned(),
        };
        self.problem(format!("expected {what}, found {found}"))
    }

    pub fn text(&self) -> Read<&str> {
        match &self.value {
            Value::Text(text) if !text.contains('\0') => Ok(text),
            _ => Err(self.expected("a string")),
        }
    }

    pub fn flag(&self) -> Read<bool> {
        match self.value {
            Value::Bool(flag) => Ok(flag),
            _ => Err(self.expected("true or false")),
        }
    }

    pub fn is_false(&self) -> bool {
        matches!(self.value, Value::Bool(false))
    }

    /// Returns `None` if the value is `false`, which turns a key off, and otherwise what `read` gives.
    pub fn unless_false<T>(&self, read: impl FnOnce() -> Read<T>) -> Read<Option<T>> {
        if self.is_false() { Ok(None) } else { read().map(Some) }
    }

    /// Returns whether the value is the string `word`, ignoring case and surrounding spaces.
    pub fn is_word(&self, word: &str) -> bool {
        self.text().is_ok_and(|text| text.trim().eq_ignore_ascii_case(word))
    }

    /// Reads an integer from `least` to `most`.
    pub fn whole(&self, least: u64, most: u64) -> Read<u64> {
        match self.value {
            Value::Integer(number) if u64::try_from(number).is_ok_and(|number| (least..=most).contains(&number)) => {
                Ok(number as u64)
            }
            _ => Err(self.expected(&format!("a whole number from {least} to {}", crate::util::display::exact(most)))),
        }
    }

    pub fn number(&self) -> Read<f64> {
        match self.value {
            Value::Integer(number) => Ok(number as f64),
            Value::Float(number) if number.is_finite() => Ok(number),
            _ => Err(self.expected("a finite number")),
        }
    }

    pub fn array(&self) -> Read<&[Node]> {
        match &self.value {
            Value::Array(items) => Ok(items),
            _ => Err(self.expected("an array")),
        }
    }

    /// Reads an array, with `read` for each item.
    pub fn each<T>(&self, read: impl FnMut(&Node) -> Read<T>) -> Read<Vec<T>> {
        self.array()?.iter().map(read).collect()
    }

    pub fn table(&self) -> Read<&[Entry]> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.expected("a table")),
        }
    }

    /// Reads a table that has only `valid` keys.
    pub fn table_of(&self, valid: &[&str]) -> Read<&[Entry]> {
        let table = self.table()?;
        match table.iter().find(|entry| !valid.contains(&entry.key.as_str())) {
            Some(entry) => Err(entry.unknown(valid.iter().copied())),
            None => Ok(table),
        }
    }

    /// Reads one of the words of `choices`, and returns the value that goes with it.
    pub fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> Read<T> {
        if let Some((_, chosen)) = choices.iter().find(|(word, _)| self.is_word(word)) {
            return Ok(chosen.clone());
        }
        let words = || choices.iter().map(|(word, _)| *word);
        let mut problem = self.expected(&format!("one of {}", words().join(", ")));
        problem.message += &self.text().map(|text| did_you_mean(text, words())).unwrap_or_default();
        Err(problem)
    }

    /// Reads a number, with or without quotes, through one of the parsers in `units.rs`.
    pub fn quantity(&self, parse: impl Fn(&str) -> Parsed<f64>) -> Read<f64> {
        let text = match &self.value {
            Value::Text(text) => text.clone(),
            Value::Integer(_) | Value::Float(_) => self.number()?.to_string(),
            _ => return Err(self.expected("a quantity, like \"4ms\" or \"3.7G\"")),
        };
        parse(&text).map_err(|message| self.problem(message))
    }

    /// Reads a `quantity` that is greater than zero.
    pub fn positive(&self, parse: impl Fn(&str) -> Parsed<f64>) -> Read<f64> {
        let value = self.quantity(parse)?;
        if value > 0.0 { Ok(value) } else { Err(self.problem("this must be greater than zero")) }
    }

    pub fn time(&self) -> Read<Nanos> {
        self.positive(units::duration).map(Nanos)
    }

    /// Reads a path as it is written, with either kind of slash.
    pub fn relative_path(&self) -> Read<PathBuf> {
        match self.text()? {
            "" => Err(self.expected("a path")),
            text if text.contains(char::is_control) => {
                Err(self
                    .problem("a backslash in this path was read as an escape; use forward slashes, or 'single quotes'"))
            }
            text => Ok(text.replace('\\', "/").into()),
        }
    }

    /// Reads a path, and resolves it from `folder` if it is relative.
    pub fn path(&self, folder: &Path) -> Read<PathBuf> {
        Ok(folder.join(self.relative_path()?))
    }
}
