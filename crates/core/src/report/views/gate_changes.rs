//! The words with which every output lists a change's effects on the gate itself.

use crate::report::types::{GateChange, GateChanges};
use crate::util::display::{plural, printable};

impl GateChanges {
    /// Returns a sentence such as "This change loosens the gate in 2 ways, against origin/main (merge base 9786bab12)".
    pub(crate) fn heading(&self) -> String {
        format!("{}, against {}", self.how_many(), self.base)
    }

    /// Returns the part of the heading that has none of the user's text.
    pub(crate) fn how_many(&self) -> String {
        format!("This change loosens the gate in {}", plural(self.changes.len(), "way"))
    }

    /// Returns the heading and the changes as lines for a terminal.
    pub(crate) fn text(&self) -> String {
        let lines: String = self.changes.iter().map(|change| format!("  {}\n", change.sentence())).collect();
        format!("{}:\n{lines}", self.heading())
    }
}

impl GateChange {
    /// Returns one line, such as "net: accepts a slowdown of 26%: Adds the reranking head".
    pub(crate) fn sentence(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        printable(&format!("{}: {}{reason}", self.profile, self.description))
    }
}
