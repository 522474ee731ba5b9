//! The message of one test case, which is a headline with labelled lines below it:
//!
//! ```text
//! encoder is 10.0% slower than the baseline, over its 3% budget
//!   99% interval  9.4% to 10.7%, from 14 pairs in 2 processes on cpu, 1 thread
//!   budget        profiles.toml:18
//! ```

use crate::model::SourceLine;

pub struct Message {
    pub text: String,
    /// This is `None` unless the message names a culprit.
    pub blame: Option<Blame>,
    /// Whether the case has failed in a way that the command `accept` can allow for.
    pub can_be_accepted: bool,
}

/// What the first culprit of a failure did, and where. The report uses it to group failures and to annotate the code.
pub struct Blame {
    pub cause: String,
    /// This is the same for every case that this cause fails, at any point of the profile's sweep.
    pub id: String,
    pub source: Option<SourceLine>,
}

impl Message {
    pub(super) fn new(headline: String) -> Self {
        Self { text: headline, blame: None, can_be_accepted: false }
    }

    /// Adds a labelled line, unless `text` is empty.
    pub(super) fn add_line(&mut self, label: &str, text: impl AsRef<str>) {
        if !text.as_ref().is_empty() {
            self.text += &format!("\n  {label:<13} {}", text.as_ref());
        }
    }
}
