//! Puts outcomes and measurements into words.

mod blame;
mod changes;
pub mod comparison;
mod figures;
mod obstacles;
mod scenarios;
mod tail;
mod undecided;
mod warnings;

pub use changes::Figure;
pub use comparison::Comparison;
#[cfg(feature = "criterion")]
pub use obstacles::absent;
pub use tail::SlowRuns;
pub use warnings::{NOTICEABLE_WAIT, cut_short, warnings};

use crate::model::{Metric, SourceLine};
use crate::plan::PlannedCase;
use crate::prepare::BaselineInfo;
use crate::profile::ProfileSpec;
use crate::report::Verdict;
use crate::samples::Measured;
use crate::verdict::{Obstacle, Outcome};

pub struct Explainer<'a> {
    pub spec: &'a ProfileSpec,
    /// `None` if the model did not load.
    pub measured: Option<&'a Measured>,
    pub baseline: &'a BaselineInfo,
    pub comparison: Option<&'a Comparison<'a>>,
    pub file: &'a str,
    pub html: Option<&'a str>,
}

/// A first line, and labelled lines below it.
pub struct Message {
    pub text: String,
    pub blamed: Option<Blame>,
}

/// What the first culprit of a failure did, and where.
pub struct Blame {
    pub cause: String,
    /// The same for every case that this cause fails, at any point of the profile's sweep.
    pub id: String,
    pub source: Option<SourceLine>,
}

impl Message {
    fn new(text: String) -> Self {
        Self { text, blamed: None }
    }

    fn line(&mut self, label: &str, text: impl AsRef<str>) {
        if !text.as_ref().is_empty() {
            self.text += &format!("\n  {label:<13} {}", text.as_ref());
        }
    }
}

impl Explainer<'_> {
    pub fn message(&self, case: &PlannedCase, outcome: &Outcome) -> Message {
        let budget = case.budget();
        let figures = self.measured.zip(budget).map(|(measured, budget)| figures::Wording {
            spec: self.spec,
            measured,
            baseline: self.baseline,
            comparison: self.comparison,
            budget,
            verdict: outcome.verdict(),
        });
        let mut message = match (outcome, figures) {
            (Outcome::Error(obstacle), _) => {
                Message::new(format!("{}: {}", self.spec.name, obstacles::describe(obstacle, budget, self.measured)))
            }
            (Outcome::Skipped(reason), _) => Message::new(reason.clone()),
            (Outcome::NotInBaseline, _) => Message::new(format!(
                "`{}` is new since the baseline; the total shows what it costs",
                budget.map_or("", |budget| budget.subject.name())
            )),
            (Outcome::Unchanged, _) => Message::new(format!(
                "{} has the same model, settings and code as {}, so there was nothing to compare",
                self.spec.name, self.baseline.label
            )),
            (Outcome::NoFaster, _) => Message::new(format!(
                "{} has the same model, settings and code as {}, and this budget requires a speed-up",
                self.spec.name, self.baseline.label
            )),
            (Outcome::Deviates { deviation, .. }, Some(figures)) => figures.deviates(deviation),
            (Outcome::NoSamples, _) => Message::new("undecided: none of the runs could time it".to_owned()),
            (Outcome::Overloaded(overloaded), _) => Message::new(format!("{} {overloaded}", self.spec.name)),
            (Outcome::Counted { value, .. }, Some(figures))
                if matches!(figures.budget.metric, Metric::Resident | Metric::Growth) =>
            {
                figures.weighed(*value)
            }
            (Outcome::Counted { value, .. }, Some(figures)) => figures.counted(*value),
            (Outcome::Timed { judgement, took, ran_out_of_time }, Some(figures)) => {
                figures.timed(judgement, *took, *ran_out_of_time)
            }
            _ => Message::new("the model runs; the profile has no budgets".to_owned()),
        };
        if let Outcome::Error(Obstacle::BaselineFailed(_)) = outcome {
            message.line(
                "baseline",
                [&*self.baseline.label].into_iter().chain(self.baseline.if_it_fails).collect::<Vec<_>>().join(". "),
            );
        }
        if outcome.fails_the_run(case, &self.spec.settings) {
            let (label, line) = budget.map_or(("profile", self.spec.line), |budget| ("budget", budget.limit.line));
            message.line(label, format!("{}:{line}", self.file));
            message.line("report", self.html.filter(|_| outcome.verdict() != Verdict::Error).unwrap_or_default());
        }
        message
    }
}
