//! Puts a profile's timing budgets to the sampling loop.

use anyhow::Result;

use super::Outcome;
use super::timed::Judge;
use crate::measure::{Lanes, Measurement};
use crate::plan::Budget;
use crate::profile::{Metric, ProfileSpec, Subject};
use crate::stats::{Design, Question, Stopping, sample_sequentially};

pub fn question(budget: &Budget) -> Question {
    let statistic = (budget.metric != Metric::FirstRun).then(|| budget.metric.statistic());
    Question { statistic, on_total: *budget.subject == Subject::Total }
}

/// The outcome of each budget. With none, this takes one round for the report.
pub fn decide(measurement: &mut Measurement, spec: &ProfileSpec, budgets: &[Budget]) -> Result<Vec<Outcome>> {
    let settings = &spec.settings;
    measurement.lanes = Lanes {
        operators: budgets.iter().any(|budget| matches!(budget.subject, Subject::Op(_))),
        workload: measurement.measured.can_calibrate(spec),
    };
    let stopping = settings.samples.map_or(Stopping::WhenDecided, Stopping::AfterRuns);
    let design = Design { confidence: settings.confidence.0, stopping, max_time: settings.max_time };
    let questions: Vec<Question> = budgets.iter().map(question).collect();
    let conclusion = sample_sequentially(measurement, design, &questions, |measurement, risks| {
        let judge = Judge::new(&measurement.measured, spec);
        budgets.iter().zip(risks).map(|(budget, risk)| judge.judge(*budget, *risk)).collect()
    })?;
    let outcome = |judgement| Outcome::Timed { judgement, max_time: conclusion.max_time };
    Ok(conclusion.answers.iter().map(|answer| answer.map_or(Outcome::NoSamples, outcome)).collect())
}
