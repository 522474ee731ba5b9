//! Reads and formats one case of a report. A case stores plain numbers beside the name of their unit, and these methods
//! turn them into text such as "3.4 ms" for every output.

use crate::model::{Metric, Subject};
use crate::report::types::{Case, Verdict};
use crate::stats::Statistic;
use crate::util::display;

impl Verdict {
    /// Returns the word that `report.json` has for this verdict.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Inconclusive => "inconclusive",
            Self::Skipped => "skipped",
            Self::Error => "error",
        }
    }
}

impl Case {
    /// Returns what the case limits, unless it has no budget.
    pub(crate) fn target(&self) -> Option<(&Subject, Metric)> {
        self.subject.as_ref().zip(Metric::labelled(self.metric.as_ref()?))
    }

    /// Formats `value`, which is in the case's unit. `None` gives an empty string.
    pub(crate) fn show(&self, value: Option<f64>) -> String {
        let show = |value| match self.phase {
            Some(_) if self.is_a_minimum() => display::token_rate(value),
            _ => figure(value, self.unit.as_deref().unwrap_or_default()),
        };
        value.map(show).unwrap_or_default()
    }

    /// Returns whether the figure must stay above its limit, as a throughput must.
    pub(crate) fn is_a_minimum(&self) -> bool {
        self.unit.as_deref() == Some("items/s")
    }

    /// Returns the statistic that the case limits, if it is a `latency` budget.
    pub(crate) fn statistic(&self) -> Option<Statistic> {
        Statistic::ALL.into_iter().find(|statistic| self.metric.as_deref() == Some(statistic.name()))
    }

    /// Formats the case's estimate in the same way as that figure appears in the tables.
    pub(crate) fn show_measured(&self) -> String {
        match (self.estimate, self.metric.as_deref()) {
            (Some(estimate), Some("slowdown" | "drift")) => display::signed_percent(estimate),
            (Some(estimate), Some("share")) => display::share(estimate),
            _ => self.show(self.estimate),
        }
    }

    /// Returns the case's name without its profile's, such as `layer::conv1::p50`.
    pub(crate) fn short_name(&self) -> String {
        self.subject
            .as_ref()
            .zip(self.metric.as_ref())
            .map_or(self.name.clone(), |(subject, metric)| format!("{subject}::{metric}"))
    }

    /// Returns whether the case is undecided, and its profile lets that pass.
    pub(crate) fn is_left_undecided(&self) -> bool {
        self.verdict == Verdict::Inconclusive && !self.failed
    }

    /// Returns the first line of the case's message.
    pub(crate) fn headline(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// Returns the part of its budget that the case uses, where more than 1 is a breach.
    pub(crate) fn used(&self) -> Option<f64> {
        let ratio = self.estimate? / self.limit?;
        Some(if self.is_a_minimum() { 1.0 / ratio } else { ratio.max(0.0) })
    }
}

/// Formats `value`, given the name of its unit.
fn figure(value: f64, unit: &str) -> String {
    match unit {
        "ns" => display::duration(value),
        "fraction" => display::percent(value),
        "bytes" => display::bytes(value),
        "items/s" => display::rate(value),
        _ => display::count(value),
    }
}
