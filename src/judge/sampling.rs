//! Puts a profile's timing budgets to the sampling loop.

use anyhow::Result;

use super::Outcome;
use super::timed::{Judge, Judgement};
use crate::backend::Probe;
use crate::measure::{Demand, Demands, LoadTimes, Measurement};
use crate::plan::Budget;
use crate::profile::{Metric, ProfileSpec, Subject};
use crate::quantity::Nanos;
use crate::stats::{Design, Question, Stopping, sample_sequentially};

pub fn question(budget: &Budget) -> Question {
    let statistic = (!budget.metric.is_of_a_start()).then(|| budget.metric.statistic());
    let on_total = *budget.subject == Subject::Total;
    Question { statistic, on_total, optional: budget.metric == Metric::Slowdown && !on_total }
}

/// `load_time` is sampled apart, so it and the other timed budgets have half the risk each.
fn confidence(spec: &ProfileSpec) -> f64 {
    let metrics = || spec.budgets.iter().filter(|(_, limit)| limit.is_some()).map(|((_, metric), _)| *metric);
    let is_shared =
        metrics().any(|it| it == Metric::LoadTime) && metrics().any(|it| it.is_timed() && it != Metric::LoadTime);
    if is_shared { 1.0 - (1.0 - spec.settings.confidence.0) / 2.0 } else { spec.settings.confidence.0 }
}

pub fn decide_load_time(loads: &mut LoadTimes, spec: &ProfileSpec, budget: Budget) -> Result<Outcome> {
    let design =
        Design { confidence: confidence(spec), stopping: Stopping::WhenDecided, max_time: spec.settings.max_time };
    let conclusion = sample_sequentially(loads, design, &[question(&budget)], |loads, terms| {
        vec![Judgement::of_starts(&LoadTimes::series(&loads.times), Nanos(budget.limit.value.number()), terms[0])]
    })?;
    Ok(conclusion.answers[0]
        .map_or(Outcome::NoSamples, |judgement| Outcome::Timed { judgement, max_time: conclusion.max_time }))
}

/// The outcome of each budget. With none, this takes one round for the report.
pub fn decide(measurement: &mut Measurement, spec: &ProfileSpec, budgets: &[Budget]) -> Result<Vec<Outcome>> {
    let settings = &spec.settings;
    let of_cases: Vec<Demand> = budgets.iter().map(Demand::of).collect();
    let always = match settings.samples {
        _ if budgets.is_empty() => vec![Demand::Times(Probe::Plain), Demand::Times(Probe::Layers)],
        // Only the last look counts, so no case is settled before it.
        Some(_) => of_cases.iter().copied().chain([Demand::Times(Probe::Plain)]).collect(),
        None => Vec::new(),
    };
    measurement.demands = Demands { of_cases, always, workload: measurement.measured.can_calibrate(spec) };
    let stopping = settings.samples.map_or(Stopping::WhenDecided, Stopping::AfterRuns);
    let design = Design { confidence: confidence(spec), stopping, max_time: settings.max_time };
    let questions: Vec<Question> = budgets.iter().map(question).collect();
    let conclusion = sample_sequentially(measurement, design, &questions, |measurement, terms| {
        let judge = Judge::new(&measurement.measured, spec);
        budgets.iter().zip(terms).map(|(budget, terms)| judge.judge(*budget, *terms)).collect()
    })?;
    let outcome = |judgement| Outcome::Timed { judgement, max_time: conclusion.max_time };
    Ok(conclusion.answers.iter().map(|answer| answer.map_or(Outcome::NoSamples, outcome)).collect())
}

/// One round of pairs, which decides nothing and says where the time differs.
pub fn survey_pairs(measurement: &mut Measurement, spec: &ProfileSpec) -> Result<()> {
    let always = vec![Demand::Pairs(Probe::Plain), Demand::Pairs(Probe::Layers)];
    measurement.demands = Demands { always, ..Demands::default() };
    let (confidence, max_time) = (spec.settings.confidence.0, spec.settings.max_time);
    let design = Design { confidence, stopping: Stopping::WhenDecided, max_time };
    sample_sequentially::<_, Judgement>(measurement, design, &[], |_, _| Vec::new()).map(drop)
}
