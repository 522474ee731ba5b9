//! The report's cases.

use crate::explain::Explainer;
use crate::model::Deviation;
use crate::plan::{Budget, PlannedCase};
use crate::quantity::Quantity;
use crate::report::Case;
use crate::verdict::Outcome;

fn unit(budget: Budget) -> &'static str {
    match budget.limit.value {
        Quantity::Time(_) => "ns",
        Quantity::Fraction(_) => "fraction",
        Quantity::Rate(_) => "items/s",
        Quantity::Count(_) => budget.metric.key(),
        Quantity::Bytes(_) => "bytes",
    }
}

pub fn case(explainer: &Explainer, planned: &PlannedCase, outcome: &Outcome) -> Case {
    let (spec, budget) = (explainer.spec, planned.budget());
    let written = budget.map(|budget| budget.limit.value);
    let (limit, [estimate, lower, upper]) = match outcome {
        Outcome::Counted { value, .. } => (written, [Some(*value as f64); 3]),
        Outcome::Deviates { deviation: Deviation::Relative { error, .. }, .. } => (written, [Some(error.0); 3]),
        Outcome::Timed { judgement: it, .. } => {
            (Some(it.limit), [Some(it.estimate), it.lower, it.upper].map(|figure| figure.map(Quantity::number)))
        }
        _ => (written, [None; 3]),
    };
    let (message, failed) = (explainer.message(planned, outcome), outcome.fails_the_run(planned, &spec.settings));
    let blamed = message.blamed.filter(|_| failed);
    Case {
        name: planned.id.to_string(),
        subject: budget.map(|budget| budget.subject.clone()),
        metric: budget.map(|budget| budget.metric.label().to_owned()),
        verdict: outcome.verdict(),
        unit: budget.map(|budget| unit(budget).to_owned()),
        limit: limit.map(Quantity::number),
        estimate,
        lower,
        upper,
        message: message.text,
        profile: Some(spec.name.clone()),
        phase: spec.scenario().phase().map(|phase| phase.name().to_owned()),
        line: Some(budget.map_or(spec.line, |budget| budget.limit.line)),
        cause: blamed.as_ref().map(|it| it.cause.clone()),
        cause_id: blamed.as_ref().map(|it| it.id.clone()),
        source: blamed.and_then(|it| it.source).filter(|it| it.in_repository).map(|it| it.to_string()),
        failed,
    }
}
