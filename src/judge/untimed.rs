//! The budgets that loading and one traced run settle.

use super::{Obstacle, Outcome};
use crate::count::Uncounted;
use crate::measure::Measured;
use crate::model::{Deviation, Inspection};
use crate::plan::Budget;
use crate::profile::{Metric, Subject};

/// What is known of the comparisons before any run is timed.
#[derive(Default)]
pub struct Standing {
    /// What becomes of them all, when no baseline is to run.
    pub settled: Option<Outcome>,
    pub deviation: Option<Result<Deviation, String>>,
}

/// `None` if the budget takes sampling.
pub fn without_sampling(budget: Budget, measured: &Measured, standing: &Standing) -> Option<Outcome> {
    if !measured.inspection.has(budget.subject) {
        return Some(Outcome::Error(Obstacle::Absent));
    }
    let is_operators_time = matches!(budget.subject, Subject::Op(_)) && budget.metric.is_timed();
    if let Some(reason) = measured.inspection.structure.without_operator_times.clone().filter(|_| is_operators_time) {
        return Some(Outcome::Error(Obstacle::Uncounted(Uncounted::Hidden(reason))));
    }
    match budget.metric {
        Metric::OutputError => match standing.deviation.clone() {
            None => standing.settled.clone(),
            Some(Err(cause)) => Some(Outcome::Error(Obstacle::Failed(format!("cannot compare the outputs: {cause}")))),
            Some(Ok(deviation)) => Some(Outcome::Deviates { deviation, limit: budget.limit.value }),
        },
        Metric::Slowdown => match &measured.baseline {
            None => standing.settled.clone(),
            Some(Err(cause)) => Some(Outcome::Error(Obstacle::BaselineFailed(cause.clone()))),
            Some(Ok(it))
                if measured.counterpart(budget.subject).is_some() && why_hidden(budget.subject, it).is_none() =>
            {
                None
            }
            Some(Ok(baseline)) => Some(without_counterpart(budget.subject, baseline)),
        },
        Metric::Throughput if measured.inspection.items_per_run.is_none() => Some(Outcome::Error(Obstacle::NoItems)),
        metric if metric.is_timed() => None,
        metric => Some(match measured.counts.value(budget.subject, metric) {
            Ok(value) => Outcome::Counted { value, limit: budget.limit.value },
            Err(why) => Outcome::Error(Obstacle::Uncounted(why)),
        }),
    }
}

fn why_hidden<'a>(subject: &Subject, baseline: &'a Inspection) -> Option<&'a String> {
    match subject {
        Subject::Total => None,
        Subject::Op(_) => baseline.structure.why_operators_are_untimed(),
        _ => baseline.structure.without_layers.as_ref(),
    }
}

fn without_counterpart(subject: &Subject, baseline: &Inspection) -> Outcome {
    let hidden = why_hidden(subject, baseline).cloned();
    hidden.map_or(Outcome::NotInBaseline, |reason| Outcome::Error(Obstacle::HiddenInBaseline(reason)))
}
