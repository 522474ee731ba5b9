//! The words with which every output lists a change's effects on the gate itself.

use crate::report::types::{GateChange, GateChanges};
use crate::util::display::printable;

impl GateChanges {
    /// Every output has these words above the list.
    pub(crate) const HEADING: &str = "This change loosens the gate";

    /// Returns the heading and the changes as lines for a terminal.
    pub(crate) fn text(&self) -> String {
        let lines: String = self.changes.iter().map(|change| format!("  {}\n", change.sentence())).collect();
        format!("{}, against {}:\n{lines}", Self::HEADING, self.base)
    }
}

impl GateChange {
    /// Returns one line, such as "net: accepts a slowdown of 26%: Adds the reranking head".
    pub(crate) fn sentence(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        printable(&format!("{}: {}{reason}", self.profile, self.description))
    }
}
