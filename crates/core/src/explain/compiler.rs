//! The messages for `graph_breaks` and `recompiles`, and the new graph breaks behind a slowdown. A failure lists each
//! event with PyTorch's own reason, its layer and its line.

use itertools::Itertools;

use super::measured_budget::MeasuredBudget;
use super::message::{Blame, Message};
use crate::model::{CompilerEvent, Inspection};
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

/// Adds a line for each event. If nothing else is to blame, one of them is, and by preference one in the repository.
fn list(message: &mut Message, label: &str, events: Vec<&CompilerEvent>) {
    let lines = events.iter().copied().map(describe).unique().collect_vec();
    lines.iter().take(MOST_LISTED).for_each(|line| message.add_line(label, line));
    if lines.len() > MOST_LISTED {
        message.add_line("and", format!("{} more", lines.len() - MOST_LISTED));
    }
    let blamed = events.into_iter().min_by_key(|event| !event.source.as_ref().is_some_and(|it| it.in_repository));
    let blame = |event: &CompilerEvent| Blame {
        cause: event.reason.clone(),
        id: describe(event),
        source: event.source.clone(),
    };
    message.blame = message.blame.take().or(blamed.map(blame));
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
        list(&mut message, "because", compilation.events(self.budget.metric).iter().collect());
        message
    }

    /// Lists the graph breaks that the baseline does not have. An edit moves lines, so they are told by their reasons.
    pub(super) fn add_new_graph_breaks(&self, message: &mut Message) {
        let graph_breaks = |side: &Inspection| side.compilation.clone().map(|compilation| compilation.graph_breaks);
        let Some(measured) = self.comparison.map(|comparison| comparison.measured) else { return };
        let (Some(mut new), Some(old)) =
            (graph_breaks(&measured.inspection), measured.baseline().and_then(graph_breaks))
        else {
            return;
        };
        for old in old {
            let alike = new.iter().enumerate().filter(|(_, event)| event.reason == old.reason);
            if let Some((index, _)) = alike.min_by_key(|(_, event)| event.layers != old.layers) {
                new.remove(index);
            }
        }
        list(message, "graph break", new.iter().collect());
    }
}
