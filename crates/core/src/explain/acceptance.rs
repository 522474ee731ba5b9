//! The words about intended changes: which failures the command `accept` can allow for, and what an `accepted` entry
//! allows.

use itertools::Itertools;

use super::measured_budget::MeasuredBudget;
use super::message::Message;
use crate::model::{LimitKind, Metric};
use crate::profile::{ANY_OUTPUTS, AcceptedAmounts};
use crate::report::Verdict;
use crate::util::display::{abridged, printable};
use crate::verdict::Outcome;

/// Says what an entry allows, as in "a slowdown of 26%, 700% in the layer head".
pub fn describe_amounts(amounts: &AcceptedAmounts) -> String {
    let AcceptedAmounts { at, slowdown, output_error, layers, ops } = amounts;
    let layers = layers.iter().map(|(name, amount)| format!("{amount} in the layer {name}"));
    let ops = ops.iter().map(|(kind, amount)| format!("{amount} in the operator {kind}"));
    let slowdowns = abridged(slowdown.iter().map(ToString::to_string).chain(layers).chain(ops));
    let slowdowns = (!slowdowns.is_empty()).then(|| format!("a slowdown of {slowdowns}"));
    let outputs = output_error.map(|error| match error {
        ANY_OUTPUTS => "any outputs".to_owned(),
        _ => format!("an output error of {error}"),
    });
    let points = if at.is_empty() { String::new() } else { format!(", at {}", abridged(at)) };
    slowdowns.into_iter().chain(outputs).join(" and ") + &points
}

impl MeasuredBudget<'_> {
    /// Returns whether the command `accept` can allow for this budget's failure.
    pub(super) fn can_be_accepted(&self, outcome: &Outcome) -> bool {
        let is_over = match outcome {
            // An undecided case that looks within its limit needs a quieter machine, and not a higher limit.
            Outcome::Timed { judgement, .. } => {
                self.verdict == Verdict::Fail || judgement.assessment.is_beyond_limit || self.is_at_its_limit(judgement)
            }
            Outcome::Counted { .. } | Outcome::Deviates { .. } => true,
            _ => false,
        };
        let entries_count = self.baseline.accepted.is_some();
        let can_be_written = match self.budget.metric {
            Metric::Slowdown | Metric::Drift => entries_count && self.budget.limit.value.number() > 0.0,
            Metric::OutputError => entries_count,
            metric => LimitKind::of(metric) != LimitKind::Policy,
        };
        is_over && can_be_written
    }

    /// Adds a line for each `accepted` entry that has raised this budget's limit.
    pub(super) fn add_accepted_entries(&self, message: &mut Message, file: &str) {
        for entry in self.baseline.accepted.iter().flatten() {
            if let Some(amount) = entry.amounts.of(self.budget.subject, self.budget.metric) {
                let reason = printable(&entry.reason);
                message.add_line("accepted", format!("{amount} of that budget, at {file}:{}: {reason}", entry.line));
            }
        }
    }
}
