//! The failed cases, with those that have one cause together, so that each cause is told once.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Case, Report, Verdict};
use crate::model::{Metric, Subject};
use crate::util::display::{abridged, exact, plural, printable};

/// This many lines keep a message within what a pull-request comment has room for.
const OTHERS_LISTED: usize = 40;

pub(crate) struct Failure<'a> {
    /// The case whose message speaks for all.
    pub first: &'a Case,
    pub others: Vec<&'a Case>,
}

impl<'a> Failure<'a> {
    /// A decided case speaks before an undecided one. The total's message has all the layers that changed, and that of
    /// a `slowdown` also says which were added or renamed.
    fn of(mut cases: Vec<&'a Case>) -> Self {
        let rank = |case: &&&Case| {
            let is_measured = case.verdict != Verdict::Error;
            let is_of_a_part = case.subject != Some(Subject::Total);
            let is_a_limit = case.metric.as_deref() != Some(Metric::Slowdown.label());
            is_measured.then_some((case.verdict != Verdict::Fail, is_of_a_part, is_a_limit))
        };
        let first = cases.remove(cases.iter().position_min_by_key(rank).expect("a cause has a case"));
        Self { first, others: cases }
    }

    pub fn message(&self) -> String {
        let (message, others) = (&self.first.message, plural(self.others.len(), "case"));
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
            let (name, measured, limit) = (printable(&case.name), case.show_measured(), case.show(case.limit));
            format!("\n    {name}: {measured} against a budget of {limit}{doubt}")
        };
        let left_out = (self.others.len() - listed.len()) as u64;
        let rest = (left_out > 0).then(|| format!("\n    and {} more, which are in the report", exact(left_out)));
        listed.iter().map(line).chain(rest).collect()
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Cause<'a> {
    Error(&'a str),
    /// A `Case::cause_id`.
    Culprit(&'a str),
    /// Nothing is known to be shared, so the case stands alone. This is its place in the report.
    Unknown(usize),
}

/// An error's message begins with its profile and ends with its line, and the cause lies between.
fn error_of(case: &Case) -> Option<&str> {
    let rest = case.message.strip_prefix(case.profile.as_ref()?).filter(|_| case.verdict == Verdict::Error)?;
    Some(rest.rsplit_once('\n')?.0)
}

impl Report {
    pub(crate) fn failures(&self) -> Vec<Failure<'_>> {
        let mut by_cause: IndexMap<Cause, Vec<&Case>> = IndexMap::new();
        for (index, case) in self.cases.iter().enumerate().filter(|(_, case)| case.failed) {
            let cause = error_of(case).map(Cause::Error).or(case.cause_id.as_deref().map(Cause::Culprit));
            by_cause.entry(cause.unwrap_or(Cause::Unknown(index))).or_default().push(case);
        }
        by_cause.into_values().map(Failure::of).collect()
    }
}
