//! A test case. Its name is only how its id prints.

use std::fmt;

use crate::model::{Metric, Subject};
use crate::profile::Limit;

const SEPARATOR: &str = "::";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CaseId {
    /// With its sweep point.
    pub profile: String,
    /// `None` for the one case of a profile without budgets.
    pub target: Option<(Subject, Metric)>,
}

#[derive(Clone, Debug)]
pub struct PlannedCase {
    pub id: CaseId,
    pub(super) limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug)]
pub struct Budget<'a> {
    pub subject: &'a Subject,
    pub metric: Metric,
    pub limit: Limit,
}

/// The names that a pattern can yield: `before`, then a layer that matches, then `after`.
pub struct NameTemplate<'a> {
    pub before: String,
    pub pattern: &'a str,
    pub after: String,
}

impl CaseId {
    pub fn new(profile: &str, subject: Subject, metric: Metric) -> Self {
        Self { profile: profile.to_owned(), target: Some((subject, metric)) }
    }

    /// `None` unless it stands for cases that only the model's layers can name.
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
    pub fn budget(&self) -> Option<Budget<'_>> {
        let (subject, metric) = self.id.target.as_ref()?;
        Some(Budget { subject, metric: *metric, limit: self.limit? })
    }

    pub fn is_timed(&self) -> bool {
        self.budget().is_none_or(|budget| budget.metric.is_timed())
    }

    pub fn compares(&self) -> bool {
        self.budget().is_some_and(|budget| budget.metric.needs_baseline())
    }

    pub fn limits(&self, metric: Metric) -> bool {
        self.budget().is_some_and(|budget| budget.metric == metric)
    }
}
