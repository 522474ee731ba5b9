//! Puts a profile's timing budgets to the sampling loop, and returns their outcomes.
//!
//! Absolute limits are sampled first, from runs of the candidate alone. Slowdowns are then sampled from pairs. The two
//! share the profile's time and its risk of a wrong failure.

use std::time::Duration;

use itertools::Itertools;

use super::outcome::Outcome;
use super::question::question;
use super::slowdown::SlowdownJudge;
use super::timed::{Judge, Judgement};
use crate::backend::{Instrumentation, LoadError};
use crate::model::Metric;
use crate::plan::Budget;
use crate::profile::ProfileSpec;
use crate::quantity::{Fraction, Nanos};
use crate::sampling::{Demand, Demands, Interruption, LoadTimes, Measurement};
use crate::stats::{Conclusion, SequentialTest, StoppingRule, sample_sequentially};

/// The budgets that are sampled together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sampling {
    Loads,
    OwnRuns,
    Pairs,
    PairsWithTheRelease,
}

impl Sampling {
    fn of(metric: Metric) -> Self {
        match metric {
            Metric::LoadTime => Self::Loads,
            Metric::Slowdown => Self::Pairs,
            Metric::Drift => Self::PairsWithTheRelease,
            _ => Self::OwnRuns,
        }
    }
}

/// Each sampling that the profile has budgets for gets an equal part of its risk of failing.
fn design(spec: &ProfileSpec, stopping: StoppingRule) -> SequentialTest {
    let metrics = spec.budgets.iter().filter(|(_, limit)| limit.is_some()).map(|((_, metric), _)| *metric);
    let samplings = metrics.filter(|metric| metric.is_timed()).map(Sampling::of).unique().count();
    let whole = SequentialTest::new(spec.settings.confidence.0, stopping, spec.settings.max_time);
    SequentialTest { part_of_risk: 1.0 / samplings.max(1) as f64, ..whole }
}

fn outcomes(conclusion: Conclusion<Judgement>) -> Vec<Outcome> {
    let Conclusion { answers, took, ran_out_of_time } = conclusion;
    let outcome = |judgement| Outcome::Timed { judgement, took, ran_out_of_time };
    answers.into_iter().map(|answer| answer.map_or(Outcome::NoSamples, outcome)).collect()
}

/// Samples load times until the budget is decided.
pub fn decide_load_time(loads: &mut LoadTimes, spec: &ProfileSpec, budget: Budget) -> Result<Outcome, LoadError> {
    let limit = Nanos(budget.limit.value.number());
    let conclusion =
        sample_sequentially(loads, design(spec, StoppingRule::WhenDecided), &[question(&budget)], |loads, asked| {
            vec![Judgement::of_starts(&LoadTimes::series(&loads.times), limit, asked[0].1)]
        })?;
    Ok(outcomes(conclusion).remove(0))
}

/// Samples until the budgets are decided, and returns the outcome of each. With no budgets, this takes one round for
/// the report.
pub fn decide(
    measurement: &mut Measurement,
    spec: &ProfileSpec,
    budgets: &[Budget],
) -> Result<Vec<Outcome>, Interruption> {
    let is_slowdown = |budget: &Budget| budget.metric.is_paired();
    let (slowdowns, own): (Vec<Budget>, Vec<Budget>) = budgets.iter().copied().partition(is_slowdown);
    let whole = design(spec, spec.settings.samples.map_or(StoppingRule::WhenDecided, StoppingRule::AfterRuns));
    if slowdowns.is_empty() {
        return decide_own(measurement, spec, whole, &own).map(outcomes);
    }
    // The absolute limits get up to half of the time, and the comparisons get what those leave.
    let mut of_own = Vec::new();
    let mut part_of_time = 1.0;
    if !own.is_empty() {
        let conclusion = decide_own(measurement, spec, SequentialTest { part_of_time: 0.5, ..whole }, &own)?;
        part_of_time -= conclusion.took.div_duration_f64(whole.longest_time().max(Duration::from_nanos(1))).min(0.5);
        of_own = outcomes(conclusion);
    }
    let of_slowdowns = decide_slowdowns(measurement, spec, SequentialTest { part_of_time, ..whole }, &slowdowns)?;
    let (mut of_own, mut of_slowdowns) = (of_own.into_iter(), outcomes(of_slowdowns).into_iter());
    Ok(budgets.iter().filter_map(|it| if is_slowdown(it) { of_slowdowns.next() } else { of_own.next() }).collect())
}

/// With a fixed number of `samples`, only the last analysis counts, so every case is read in every run.
fn demands(spec: &ProfileSpec, budgets: &[Budget], of_total: Demand) -> Demands {
    let of_cases: Vec<Demand> = budgets.iter().map(Demand::of).collect();
    let always = spec.settings.samples.iter().flat_map(|_| of_cases.iter().copied().chain([of_total])).collect();
    Demands { of_cases, always, workload: false }
}

fn decide_own(
    measurement: &mut Measurement,
    spec: &ProfileSpec,
    design: SequentialTest,
    budgets: &[Budget],
) -> Result<Conclusion<Judgement>, Interruption> {
    let mut demands = demands(spec, budgets, Demand::Times(Instrumentation::Plain));
    if budgets.is_empty() {
        demands.always = vec![Demand::Times(Instrumentation::Plain), Demand::Times(Instrumentation::Layers)];
    }
    measurement.demands = Demands { workload: measurement.measured.can_calibrate(spec), ..demands };
    sample_sequentially(measurement, design, &budgets.iter().map(question).collect_vec(), |measurement, asked| {
        let judge = Judge::new(&measurement.measured, spec);
        asked.iter().map(|(index, terms)| judge.judge(budgets[*index], *terms)).collect()
    })
}

fn decide_slowdowns(
    measurement: &mut Measurement,
    spec: &ProfileSpec,
    design: SequentialTest,
    budgets: &[Budget],
) -> Result<Conclusion<Judgement>, Interruption> {
    let workload = measurement.measured.can_calibrate(spec);
    measurement.demands = Demands { workload, ..demands(spec, budgets, Demand::Pairs(Instrumentation::Plain)) };
    let questions = budgets.iter().map(question).collect_vec();
    let conclusion = sample_sequentially(measurement, design, &questions, |measurement, asked| {
        let judge = SlowdownJudge::new(&measurement.measured, spec);
        let limit = |index: usize| Fraction(budgets[index].limit.value.number());
        asked.iter().map(|(index, terms)| judge.judge(budgets[*index].subject, limit(*index), *terms)).collect()
    })?;
    // The report shows the figure that the total was judged by, or else that of the first case which is over.
    let answers = || conclusion.answers.iter().zip(&questions).filter_map(|(answer, it)| Some((answer.as_ref()?, it)));
    let shown =
        answers().find(|(_, it)| it.on_total).or_else(|| answers().find(|(it, _)| it.assessment.is_beyond_limit));
    measurement.measured.samples.basis = shown.map(|(judgement, _)| judgement.basis).unwrap_or_default();
    Ok(conclusion)
}

/// Takes one round of pairs, which decides nothing and says where the time differs.
pub fn survey_pairs(measurement: &mut Measurement, spec: &ProfileSpec) -> Result<(), Interruption> {
    let always = vec![Demand::Pairs(Instrumentation::Plain), Demand::Pairs(Instrumentation::Layers)];
    measurement.demands = Demands { always, ..Demands::default() };
    let samples = &mut measurement.measured.samples;
    samples.basis.is_stream = samples.pairs_in_a_block() > 1;
    let design = SequentialTest { part_of_time: 0.1, ..design(spec, StoppingRule::WhenDecided) };
    sample_sequentially::<_, Judgement>(measurement, design, &[], |_, _| Vec::new()).map(drop)
}
