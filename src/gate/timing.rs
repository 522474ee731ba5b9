//! Samples until every timing budget is decided, or the time is up.

use std::time::Duration;

use anyhow::Result;
use statrs::statistics::Data;

use super::cases::Budget;
use super::judge::{Judge, Judgement, statistic_of};
use super::measurement::Measurement;
use crate::display::plural;
use crate::measure::Lanes;
use crate::profile::{Metric, Profile, Subject};
use crate::stats::{Schedule, split_risk, spread};

pub struct Timed {
    /// For each budget, unless it never got a sample.
    pub judgements: Vec<Option<Judgement>>,
    pub max_time: Duration,
}

/// With no budgets this takes one round, for the report.
pub fn decide(
    measurement: &mut Measurement,
    profile: &Profile,
    budgets: &[&Budget],
    progress: &dyn Fn(&str),
) -> Result<Timed> {
    let settings = &profile.settings;
    let on_total = budgets.iter().filter(|budget| budget.subject == Subject::Total).count();
    let (total_risk, part_risk) =
        split_risk(settings.confidence, Schedule::looks(settings.samples), on_total, budgets.len() - on_total);
    let risk = |budget: &Budget| if budget.subject == Subject::Total { total_risk } else { part_risk };
    let needs = budgets.iter().filter(|budget| budget.metric != Metric::FirstRun);
    let runs_needed = needs.map(|budget| statistic_of(budget.metric).runs_needed(risk(budget))).max().unwrap_or(0);

    progress("warming up");
    let operators = budgets.iter().any(|budget| matches!(budget.subject, Subject::Op(_)));
    let costs = measurement.begin(Lanes { operators, reference: measurement.findings.can_calibrate(profile) })?;
    let mut schedule = Schedule::new(settings.samples, settings.max_time, runs_needed, costs);
    let mut judgements: Vec<Option<Judgement>> = vec![None; budgets.len()];
    let is_final =
        |judgement: &Option<Judgement>| judgement.is_some_and(|judgement| judgement.finding.decision.is_final());
    loop {
        let findings: Vec<_> =
            judgements.iter().map(|judgement| judgement.map(|judgement| judgement.finding)).collect();
        let Some(round) = schedule.next(measurement.progress(), &findings) else { break };
        let open = judgements.iter().filter(|judgement| !is_final(judgement)).count();
        progress(&format!("{} so far, {} open", plural(measurement.progress().runs, "run"), plural(open, "case")));
        measurement.sample(round)?;

        let findings = &measurement.findings;
        let judge = Judge {
            samples: &findings.samples,
            any_disturbed: findings.samples.any_disturbed(),
            spread: spread(&mut Data::new(findings.samples.plain_runs().map(|run| run.time.max(1.0)).collect())),
            scale: findings.scale(profile).and_then(Result::ok),
            items_per_run: findings.inspection.items_per_run.unwrap_or(1) as f64,
            min_effect: settings.min_effect,
        };
        for (budget, judgement) in budgets.iter().zip(&mut judgements) {
            // Every look is paid for, so a verdict stands. Later samples only bring its figures up to date.
            let latest = judge.judge(budget, risk(budget));
            if is_final(&latest) || !is_final(judgement) || !schedule.stops_early() {
                *judgement = latest;
            }
        }
    }
    Ok(Timed { judgements, max_time: schedule.max_time })
}
