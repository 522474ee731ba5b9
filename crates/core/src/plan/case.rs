//! One test case before it is measured: its identity and its limit. The identity is typed, and a name such as
//! `resnet18::layer::conv1::p50` is only how it prints for `cargo test`.

use std::fmt;

use crate::model::{Metric, Subject};
use crate::profile::{Accepted, Limit};
use crate::quantity::{Fraction, Quantity, Ratio};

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
    /// What the profile's `accepted` entries together allow. The limit includes it.
    pub accepted: Option<Fraction>,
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

    /// Raises the limit by what `entries` allow. Slowdowns multiply, and errors of the outputs add up.
    pub fn allow(&mut self, entries: &[Accepted]) {
        let (Some((subject, metric)), Some(limit)) = (&self.id.target, &mut self.limit) else { return };
        let combine = |one: Fraction, other: Fraction| match metric.is_paired() {
            true => Ratio(one.as_increase().0 * other.as_increase().0).increase(),
            false => Fraction(one.0 + other.0),
        };
        self.accepted = entries.iter().filter_map(|entry| entry.amounts.of(subject, *metric)).reduce(combine);
        if let Some(accepted) = self.accepted {
            limit.value = Quantity::Fraction(combine(Fraction(limit.value.number()), accepted));
        }
    }

    /// Returns whether the case needs timed runs. A profile without budgets is timed too, for its report.
    pub fn is_timed(&self) -> bool {
        self.budget().is_none_or(|budget| budget.metric.is_timed())
    }

    /// Returns whether the case needs a baseline.
    pub fn needs_baseline(&self) -> bool {
        self.budget().is_some_and(|budget| budget.metric.needs_baseline())
    }

    /// Returns whether the case compares the model with another, which is its baseline or its last release.
    pub fn is_a_comparison(&self) -> bool {
        self.needs_baseline() || self.limits(Metric::Drift)
    }

    /// Returns whether the case is a budget on `metric`.
    pub fn limits(&self, metric: Metric) -> bool {
        self.budget().is_some_and(|budget| budget.metric == metric)
    }
}
