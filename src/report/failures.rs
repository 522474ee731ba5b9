//! The failed cases, with those that have one cause together.

use indexmap::IndexMap;

use super::{Case, Report, Verdict};
use crate::display::{abridged, plural};

pub(crate) struct Failure<'a> {
    pub first: &'a Case,
    pub others: Vec<&'a Case>,
}

impl Failure<'_> {
    pub fn message(&self) -> String {
        if self.others.is_empty() {
            return self.first.message.clone();
        }
        let names = abridged(self.others.iter().map(|case| &case.name));
        format!("{}\n  also fails    {}: {names}", self.first.message, plural(self.others.len(), "case"))
    }
}

/// An error's message begins with its profile and ends with its line, and the cause lies between.
fn cause(case: &Case) -> Option<&str> {
    let rest = case.message.strip_prefix(case.profile.as_ref()?).filter(|_| case.verdict == Verdict::Error)?;
    Some(rest.rsplit_once('\n')?.0)
}

impl Report {
    pub(crate) fn failures(&self) -> Vec<Failure<'_>> {
        let mut failures: IndexMap<Result<&str, usize>, Failure> = IndexMap::new();
        for (index, case) in self.cases.iter().enumerate().filter(|(_, case)| case.failed) {
            let failure = failures.entry(cause(case).ok_or(index));
            failure
                .and_modify(|failure| failure.others.push(case))
                .or_insert(Failure { first: case, others: Vec::new() });
        }
        failures.into_values().collect()
    }
}
