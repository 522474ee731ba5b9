//! Settles the budgets that need no sampling: counts, memory, outputs, and any budget that cannot be checked at all.
//!
//! Every case comes here first. Only those that are left open go on to the sampling loop.

use super::outcome::{Obstacle, Outcome};
use crate::count::Uncounted;
use crate::model::{Deviation, Inspection, Metric, Subject};
use crate::plan::Budget;
use crate::profile::ANY_OUTPUTS;
use crate::quantity::Quantity;
use crate::samples::Measured;

const PAIRS_UNDER_A_RATE: &str = "under a `rate`, a queue takes longer to settle than a machine keeps its speed, so two sides cannot be paired; compare them with `concurrency` alone";

/// What is known before any run is timed.
#[derive(Default)]
pub struct KnownBeforeTiming {
    /// The outcome of all the comparisons, if no baseline is to run.
    pub comparison_outcome: Option<Outcome>,
    /// The outcome of every `drift`, if the release is not to run.
    pub drift_outcome: Option<Outcome>,
    /// How far the outputs differ, or why they could not be compared. It is `None` if that was not tried.
    pub deviation: Option<Result<Deviation, String>>,
    /// The outcome of `load_time`, which has workers of its own.
    pub load_time: Option<Outcome>,
    /// The outcome of `resident` and `growth`, if their worker failed.
    pub memory_failure: Option<Outcome>,
}

/// Returns the budget's outcome, or `None` if that takes sampling.
pub fn without_sampling(budget: Budget, measured: &Measured, known: &KnownBeforeTiming) -> Option<Outcome> {
    if !measured.inspection.has_figure(budget.subject, budget.metric) {
        return Some(Outcome::Error(Obstacle::Absent));
    }
    let hidden = |reason: &str| Outcome::Error(Obstacle::Uncounted(Uncounted::Hidden(reason.to_owned())));
    if let Some(reason) = why_hidden(budget.subject, &measured.inspection).filter(|_| budget.metric.is_timed()) {
        return Some(hidden(reason));
    }
    let of_bytes = |figure: Option<Result<u64, String>>| match figure {
        Some(Ok(value)) => Some(Outcome::Counted { value, limit: budget.limit.value }),
        Some(Err(reason)) => Some(hidden(&reason)),
        None => known.memory_failure.clone(),
    };
    let times_a_part = budget.metric.is_timed() && *budget.subject != Subject::Total;
    if let Some(reason) = measured.samples.drive.why_parts_are_untimed.filter(|_| times_a_part) {
        return Some(hidden(reason));
    }
    let unless_speed_up_is_required = |outcome| match outcome {
        Outcome::Unchanged(label) if budget.limit.value.number() < 0.0 => Outcome::NoFaster(label),
        outcome => outcome,
    };
    let offered = measured.offered();
    match budget.metric {
        Metric::Slowdown | Metric::Drift if offered.is_some() => Some(hidden(PAIRS_UNDER_A_RATE)),
        Metric::Throughput if offered.is_some_and(|offered| offered.0 < budget.limit.value.number()) => {
            offered.map(|offered| {
                hidden(&format!("the `rate` brings only {}, so no model could meet it", Quantity::Rate(offered)))
            })
        }
        Metric::Resident => of_bytes(measured.footprint.resident.clone().map(|it| it.map(|resident| resident.peak))),
        Metric::Growth => of_bytes(measured.footprint.growth.clone().map(|it| it.map(|growth| growth.bytes))),
        Metric::LoadTime => known.load_time.clone(),
        Metric::OutputError if budget.limit.value.number() == ANY_OUTPUTS.0 => Some(Outcome::AnyOutputs),
        Metric::OutputError => match known.deviation.clone() {
            None => known.comparison_outcome.clone(),
            Some(Err(cause)) => Some(Outcome::Error(Obstacle::Failed(format!("cannot compare the outputs: {cause}")))),
            Some(Ok(deviation)) => Some(Outcome::Deviates { deviation, limit: budget.limit.value }),
        },
        Metric::Drift if known.drift_outcome.is_some() => known.drift_outcome.clone().map(unless_speed_up_is_required),
        Metric::Slowdown | Metric::Drift => match &measured.baseline {
            None => known.comparison_outcome.clone().map(unless_speed_up_is_required),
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
        Subject::Op(_) => baseline.structure.capabilities.operators.why_untimed(),
        _ => baseline.structure.capabilities.layers.why_untimed(),
    }
}

fn without_counterpart(subject: &Subject, baseline: &Inspection) -> Outcome {
    let hidden = why_hidden(subject, baseline).cloned();
    hidden.map_or(Outcome::NotInBaseline, |reason| Outcome::Error(Obstacle::HiddenInBaseline(reason)))
}
