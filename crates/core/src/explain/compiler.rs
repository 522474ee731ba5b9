//! The messages for `graph_breaks` and `recompiles`. A failure lists each event with PyTorch's own reason, its layer
//! and its line.

use itertools::Itertools;

use super::measured_budget::MeasuredBudget;
use super::message::{Blame, Message};
use crate::model::CompilerEvent;
use crate::util::display::{abridged, printable};

/// A failure lists at most this many events.
const MOST_LISTED: usize = 10;

/// Words an event as "LAYERS: REASON, at LINE", leaving out what is not known.
fn describe(event: &CompilerEvent) -> String {
    let layers = abridged(event.layers.iter().filter(|layer| !layer.is_empty()));
    let reason = printable(event.reason.trim_end_matches('.'));
    let line = event.source.as_ref().map(|source| format!(", at {source}")).unwrap_or_default();
    if layers.is_empty() { format!("{reason}{line}") } else { format!("{layers}: {reason}{line}") }
}

impl MeasuredBudget<'_> {
    /// `claim` says what was counted, in words that follow the profile's name.
    pub(super) fn compiler_message(&self, claim: String) -> Message {
        let relation = if self.passed() { "within" } else { "over" };
        let limit = self.budget.limit.value.number();
        let mut message = Message::new(format!("{} {claim}, {relation} its budget of {limit}", self.spec.name));
        let Some(compilation) = self.measured.inspection.compilation.as_ref().filter(|_| !self.passed()) else {
            return message;
        };
        let events = compilation.events(self.budget.metric);
        let lines = events.iter().map(describe).unique().collect_vec();
        lines.iter().take(MOST_LISTED).for_each(|line| message.add_line("because", line));
        if lines.len() > MOST_LISTED {
            message.add_line("and", format!("{} more", lines.len() - MOST_LISTED));
        }
        // An edit adds events, so the line to annotate is one of the repository's own.
        let blamed = events.iter().min_by_key(|event| !event.source.as_ref().is_some_and(|it| it.in_repository));
        message.blame = blamed.map(|event| Blame {
            cause: event.reason.clone(),
            id: describe(event),
            source: event.source.clone(),
        });
        message
    }
}
