//! One test case before it is measured: its identity and its limit. The identity is typed, and a name such as
//! `resnet18::layer::conv1::p50` is only how it prints for `cargo test`.

use std::fmt;

use crate::model::{Metric, Subject};
use crate::profile::Limit;

const SEPARATOR: &str = "::";

/// Identifies a test case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CaseId {
    /// The profile's name, including its sweep point.
    pub profile: String,
    /// What the case limits. It is `None` for the one case of a profile without budgets.
    pub target: Option<(Subject, Metric)>,
}

/// A test case with its limit.
#[derive(Clone, Debug)]
pub struct PlannedCase {
    pub id: CaseId,
    /// The limit is `None` for the one case of a profile without budgets.
    pub(super) limit: Option<Limit>,
}

/// A limit on one metric of one subject.
#[derive(Clone, Copy, Debug)]
pub struct Budget<'a> {
    pub subject: &'a Subject,
    pub metric: Metric,
    pub limit: Limit,
}

/// The names of the cases that a pattern can yield. Each is `before`, then a layer that matches, and then `after`.
pub struct NameTemplate<'a> {
    pub before: String,
    pub pattern: &'a str,
    pub after: String,
}

impl CaseId {
    pub fn new(profile: &str, subject: Subject, metric: Metric) -> Self {
        Self { profile: profile.to_owned(), target: Some((subject, metric)) }
    }

    /// Returns the form of the names that this case expands to, or `None` if it is not a pattern.
    pub fn template(&self) -> Option<NameTemplate<'_>> {
        let Some((subject @ Subject::Pattern(pattern), metric)) = &self.target else { return None };
        let before = format!("{}{SEPARATOR}{}{SEPARATOR}", self.profile, subject.scope());
        Some(NameTemplate { before, pattern, after: format!("{SEPARATOR}{}", metric.label()) })
    }
}

impl fmt::Display for CaseId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.target {
            Some((subject, metric)) => {
                write!(formatter, "{}{SEPARATOR}{subject}{SEPARATOR}{}", self.profile, metric.label())
            }
            None => write!(formatter, "{}{SEPARATOR}runs", self.profile),
        }
    }
}

impl PlannedCase {
    /// Returns the case's budget, or `None` for the one case of a profile without budgets.
    pub fn budget(&self) -> Option<Budget<'_>> {
        let (subject, metric) = self.id.target.as_ref()?;
        Some(Budget { subject, metric: *metric, limit: self.limit? })
    }

    /// Returns whether the case needs timed runs. A profile without budgets is timed too, for its report.
    pub fn is_timed(&self) -> bool {
        self.budget().is_none_or(|budget| budget.metric.is_timed())
    }

    /// Returns whether the case needs a baseline.
    pub fn needs_baseline(&self) -> bool {
        self.budget().is_some_and(|budget| budget.metric.needs_baseline())
    }

    /// Returns whether the case is a budget on `metric`.
    pub fn limits(&self, metric: Metric) -> bool {
        self.budget().is_some_and(|budget| budget.metric == metric)
    }
}
