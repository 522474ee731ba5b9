//! Makes a test case's entry in the report, from its outcome: the verdict, the figure with its limit and confidence
//! interval, and the message that `explain` words for it. Every output shows a case from this entry.

use crate::explain::Explainer;
use crate::model::Deviation;
use crate::plan::{Budget, PlannedCase};
use crate::quantity::Quantity;
use crate::report::Case;
use crate::verdict::Outcome;

/// Makes the report's entry for one case.
///
/// The `outcome` has all that was found. Its *verdict* is one word, such as `pass` or `inconclusive`. Whether the case
/// *failed* also depends on the profile, which may let an inconclusive case be.
pub fn case(explainer: &Explainer, planned: &PlannedCase, outcome: &Outcome) -> Case {
    let spec = explainer.spec;
    let budget = planned.budget();
    let limit = match outcome {
        // A time limit may have been scaled to this machine's speed, and the report has the limit that was applied.
        Outcome::Timed { judgement, .. } => Some(judgement.limit),
        _ => budget.map(|budget| budget.limit.value),
    };
    let Reading { estimate, lower, upper } = Reading::of(outcome);
    let message = explainer.message(planned, outcome);
    let failed = outcome.fails_the_run(planned, &spec.settings);
    // This is the layer and the change that the message holds responsible.
    let blame = message.blame.as_ref().filter(|_| failed);
    let source = blame.and_then(|blame| blame.source.as_ref()).filter(|source| source.in_repository);
    Case {
        name: planned.id.to_string(),
        subject: budget.map(|budget| budget.subject.clone()),
        metric: budget.map(|budget| budget.metric.label().to_owned()),
        verdict: outcome.verdict(),
        unit: budget.map(|budget| unit(budget).to_owned()),
        limit: limit.map(Quantity::number).filter(|limit| limit.is_finite()),
        accepted: planned.accepted.map(|accepted| accepted.0).filter(|accepted| accepted.is_finite()),
        estimate,
        lower,
        upper,
        message: message.text,
        profile: Some(spec.name.clone()),
        phase: spec.scenario().phase().map(|phase| phase.name().to_owned()),
        line: Some(budget.map_or(spec.line, |budget| budget.limit.line)),
        cause: blame.map(|blame| blame.cause.clone()),
        cause_id: blame.map(|blame| blame.id.clone()),
        source: source.map(ToString::to_string),
        failed,
        can_be_accepted: message.can_be_accepted,
    }
}

/// A case's figure and the ends of its confidence interval, in the unit of its limit.
#[derive(Default)]
struct Reading {
    estimate: Option<f64>,
    lower: Option<f64>,
    upper: Option<f64>,
}

impl Reading {
    /// Returns the figure that `outcome` holds. All the fields are `None` if nothing was measured.
    fn of(outcome: &Outcome) -> Self {
        let exact = |value: f64| Self { estimate: Some(value), lower: Some(value), upper: Some(value) };
        match outcome {
            Outcome::Counted { value, .. } => exact(*value as f64),
            Outcome::Deviates { deviation: Deviation::Relative { error, .. }, .. } => exact(error.0),
            Outcome::Timed { judgement, .. } => Self {
                estimate: Some(judgement.estimate.number()),
                lower: judgement.lower.map(Quantity::number),
                upper: judgement.upper.map(Quantity::number),
            },
            _ => Self::default(),
        }
    }
}

/// Names the unit of a case's numbers. That of a count is its metric's key, such as `macs`.
fn unit(budget: Budget) -> &'static str {
    match budget.limit.value {
        Quantity::Time(_) => "ns",
        Quantity::Fraction(_) => "fraction",
        Quantity::Rate(_) => "items/s",
        Quantity::Count(_) => budget.metric.key(),
        Quantity::Bytes(_) => "bytes",
    }
}
