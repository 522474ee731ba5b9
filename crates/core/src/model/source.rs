//! A line of the code that a model was made from, such as `net/attention.py:42`. Back ends read these lines from a
//! model's debug information, and failure messages use them to point at the code that became slower.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::util::display::printable;

/// A file and a line number in a model's source code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// The path as the model gives it. It is untrusted text, so the harness never opens it.
    pub file: String,
    pub line: u32,
    /// Whether `file` has been found in the repository, and is relative to its root.
    pub in_repository: bool,
}

impl SourceLine {
    pub fn new(file: &str, line: u32) -> Self {
        Self { file: file.to_owned(), line, in_repository: false }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", printable(&self.file), self.line)
    }
}
