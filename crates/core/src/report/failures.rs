//! Groups a report's failed cases by their cause, so that one slow layer which breaks twenty budgets is explained once.
//! The Markdown export, GitHub's annotations and the HTML page all start from these groups.
//!
//! The grouping here is exact: cases share a group only if they have the same `cause_id` or the same error. That makes
//! it safe to print one message for all of them. `html/failures.rs` then puts groups that merely read alike on one
//! card, since the page can fold each case's own message beneath it.

use indexmap::IndexMap;
use itertools::Itertools;

use super::types::{Case, Report, Verdict};
use crate::model::{Metric, Subject};
use crate::util::display::{abridged, exact, plural, printable};

/// A message lists at most this many other cases, so that it fits in a pull-request comment.
const OTHERS_LISTED: usize = 40;

/// The failed cases that have one cause.
pub(crate) struct Failure<'a> {
    /// The case whose message is shown for all of them.
    pub first: &'a Case,
    pub others: Vec<&'a Case>,
}

impl<'a> Failure<'a> {
    /// Chooses the case with the most useful message to stand for all of `cases`.
    fn of(mut cases: Vec<&'a Case>) -> Self {
        let first = cases.iter().position_min_by_key(|case| Drawbacks::of(case)).expect("a cause has a case");
        Self { first: cases.remove(first), others: cases }
    }

    /// Returns the first case's message, followed by a list of the other cases.
    pub fn message(&self) -> String {
        let message = &self.first.message;
        let others = plural(self.others.len(), "case");
        if self.others.is_empty() {
            message.clone()
        } else if self.first.verdict == Verdict::Error {
            format!("{message}\n  also fails    {others}: {}", abridged(self.others.iter().map(|case| &case.name)))
        } else {
            format!("{message}\n  also fails    {others} with the same cause:{}", self.lines_for_the_others())
        }
    }

    fn lines_for_the_others(&self) -> String {
        let listed = &self.others[..self.others.len().min(OTHERS_LISTED)];
        let line = |case: &&Case| {
            let doubt = if case.verdict == Verdict::Inconclusive { ", undecided" } else { "" };
            let name = printable(&case.name);
            let measured = case.show_measured();
            let limit = case.show(case.limit);
            format!("\n    {name}: {measured} against a budget of {limit}{doubt}")
        };
        let left_out = (self.others.len() - listed.len()) as u64;
        let rest = (left_out > 0).then(|| format!("\n    and {} more, which are in the report", exact(left_out)));
        listed.iter().map(line).chain(rest).collect()
    }
}

/// What makes a case's message a poorer one to show for its group. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    is_undecided: bool,
    /// Only the total's message has all the layers that changed.
    is_of_a_part: bool,
    /// Only a comparison's message says which layers were added or renamed.
    is_not_a_comparison: bool,
    /// A `slowdown` is of this change alone.
    is_drift: bool,
}

impl Drawbacks {
    /// Returns `None` for an error, since errors with one cause all have the same message.
    fn of(case: &Case) -> Option<Self> {
        let metric = case.target().map(|(_, metric)| metric);
        (case.verdict != Verdict::Error).then(|| Self {
            is_undecided: case.verdict != Verdict::Fail,
            is_of_a_part: case.subject != Some(Subject::Total),
            is_not_a_comparison: !metric.is_some_and(Metric::is_paired),
            is_drift: metric == Some(Metric::Drift),
        })
    }
}

/// What the cases of one group have in common.
#[derive(PartialEq, Eq, Hash)]
enum Cause<'a> {
    /// The text of an error, without its profile and its line.
    Error(&'a str),
    /// A `Case::cause_id`.
    Culprit(&'a str),
    /// The case has no known cause, so it stands alone. The number is its index in the report.
    Unknown(usize),
}

/// Returns the cause of an error. Its message begins with the profile's name and ends with the budget's line, and the
/// cause lies between those.
fn error_of(case: &Case) -> Option<&str> {
    let rest = case.message.strip_prefix(case.profile.as_ref()?).filter(|_| case.verdict == Verdict::Error)?;
    rest.rsplit_once('\n').map(|(cause, _)| cause)
}

impl Report {
    /// Returns the failed cases, grouped by cause, in the order of each group's first case.
    pub(crate) fn failures(&self) -> Vec<Failure<'_>> {
        let mut by_cause: IndexMap<Cause, Vec<&Case>> = IndexMap::new();
        for (index, case) in self.cases.iter().enumerate().filter(|(_, case)| case.failed) {
            let cause = error_of(case).map(Cause::Error).or(case.cause_id.as_deref().map(Cause::Culprit));
            by_cause.entry(cause.unwrap_or(Cause::Unknown(index))).or_default().push(case);
        }
        by_cause.into_values().map(Failure::of).collect()
    }
}
