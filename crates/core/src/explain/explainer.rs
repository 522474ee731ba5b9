//! Writes the message for each case of a profile. It chooses the words by the case's `Outcome`, and ends a failure with
//! the places of its budget and of the report, and the command that accepts it. This is the way into the rest of `explain`.

use itertools::Itertools;

use super::comparison::Comparison;
use super::measured_budget::MeasuredBudget;
use super::message::Message;
use super::obstacles;
use crate::plan::{Budget, PlannedCase};
use crate::prepare::BaselineInfo;
use crate::profile::ProfileSpec;
use crate::report::Verdict;
use crate::samples::Measured;
use crate::verdict::{Obstacle, Outcome};

/// All that the messages of one profile's cases are written from.
pub struct Explainer<'a> {
    pub spec: &'a ProfileSpec,
    /// This is `None` if the model did not load.
    pub measured: Option<&'a Measured>,
    pub baseline: &'a BaselineInfo,
    /// This is `None` unless a baseline was loaded.
    pub comparison: Option<&'a Comparison<'a>>,
    /// The path of the profile file, as messages show it.
    pub file: &'a str,
    /// The path of `report.html`, if this run writes one.
    pub html: Option<&'a str>,
    /// How to accept a failure, if this run writes the report that the command needs.
    pub how_to_accept: Option<&'a str>,
}

impl Explainer<'_> {
    pub fn message(&self, case: &PlannedCase, outcome: &Outcome) -> Message {
        let budget = case.budget();
        let measured_budget = self.measured.zip(budget).map(|(measured, budget)| MeasuredBudget {
            spec: self.spec,
            measured,
            baseline: self.baseline,
            comparison: self.comparison,
            budget,
            verdict: outcome.verdict(),
        });
        let mut message = self.describe(budget, measured_budget.as_ref(), outcome);
        if let Some(budget) = &measured_budget
            && matches!(outcome, Outcome::Timed { .. } | Outcome::Deviates { .. })
        {
            budget.add_accepted_entries(&mut message, self.file);
        }
        if let Outcome::Error(Obstacle::BaselineFailed(_)) = outcome {
            let label_and_advice = [&*self.baseline.label].into_iter().chain(self.baseline.failure_hint).join(". ");
            message.add_line("baseline", label_and_advice);
        }
        if outcome.fails_the_run(case, &self.spec.settings) {
            match budget {
                Some(budget) => message.add_line("budget", format!("{}:{}", self.file, budget.limit.line)),
                None => message.add_line("profile", format!("{}:{}", self.file, self.spec.line)),
            }
            if let Some(html) = self.html.filter(|_| outcome.verdict() != Verdict::Error) {
                message.add_line("report", html);
            }
            message.can_be_accepted = measured_budget.is_some_and(|budget| budget.can_be_accepted(outcome));
            if let Some(how) = self.how_to_accept.filter(|_| message.can_be_accepted) {
                message.add_line("if intended", how);
            }
        }
        message
    }

    /// `budget` is `None` for the one case of a profile that has no budgets.
    fn describe(&self, budget: Option<Budget>, measured_budget: Option<&MeasuredBudget>, outcome: &Outcome) -> Message {
        let name = &self.spec.name;
        let same_as = |label: &str| format!("{name} has the same model, settings and code as {label}");
        let headline = match (outcome, measured_budget) {
            (Outcome::Counted { value, .. }, Some(budget)) => return budget.counted_message(*value),
            (Outcome::Deviates { deviation, .. }, Some(budget)) => return budget.output_error_message(deviation),
            (Outcome::Timed { judgement, took, ran_out_of_time }, Some(budget)) => {
                return budget.timed_message(judgement, *took, *ran_out_of_time);
            }
            (Outcome::Ran, _) | (Outcome::Counted { .. } | Outcome::Deviates { .. } | Outcome::Timed { .. }, None) => {
                "the model runs; the profile has no budgets".to_owned()
            }
            (Outcome::Error(obstacle), _) => {
                format!("{name}: {}", obstacles::describe(obstacle, budget, self.measured))
            }
            (Outcome::Skipped(reason), _) => reason.clone(),
            (Outcome::NotInBaseline, _) => {
                let subject = budget.map_or("", |budget| budget.subject.name());
                format!("`{subject}` is new since the baseline; the total shows what it costs")
            }
            (Outcome::Unchanged(label), _) => format!("{}, so there was nothing to compare", same_as(label)),
            (Outcome::NoFaster(label), _) => format!("{}, and this budget requires a speed-up", same_as(label)),
            (Outcome::AddsNoDrift(label), _) => format!("{}, so this change adds no drift", same_as(label)),
            (Outcome::AnyOutputs, _) => "an `accepted` entry allows this change to give any outputs".to_owned(),
            (Outcome::NoSamples, _) => "undecided: none of the runs could time it".to_owned(),
            (Outcome::Overloaded(overloaded), _) => format!("{name} {overloaded}"),
        };
        Message::new(headline)
    }
}
