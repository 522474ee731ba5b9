//! The words for a case that sampling left undecided.

use std::time::Duration;

use super::figures::Wording;
use crate::model::Metric;
use crate::quantity::Nanos;
use crate::stats::{Decision, Interval};
use crate::util::display::plural;
use crate::verdict::{Judgement, question};

/// A slowdown is at its limit if its whole interval is within this part of the limit from it.
const NEAR_A_SLOWDOWN: f64 = 1.0 / 3.0;
/// The same for any other figure, and the least for a slowdown.
const NEAR_A_TIME: f64 = 0.05;
const NEAR_ANY_SLOWDOWN: f64 = 0.01;

impl Wording<'_> {
    /// Whether the interval is narrow, so that it is the figure and not the noise which stands in the way.
    fn is_at_its_limit(&self, judgement: &Judgement) -> bool {
        let (Interval { lower, upper, .. }, limit) = (judgement.assessment.interval, judgement.assessment.limit);
        let near = match self.budget.metric {
            Metric::Slowdown => (NEAR_A_SLOWDOWN * (limit - 1.0).abs()).max(NEAR_ANY_SLOWDOWN),
            _ => NEAR_A_TIME * limit,
        };
        let is_close = matches!(
            judgement.assessment.decision,
            Decision::NeedsProcesses | Decision::NeedsLongProcess | Decision::NeedsWholeRuns
        );
        let may_be_unchanged = self.budget.metric == Metric::Slowdown && (lower..=upper).contains(&1.0);
        is_close
            && !may_be_unchanged
            && (limit - near..=limit).contains(&lower)
            && (limit..=limit + near).contains(&upper)
    }

    pub(super) fn undecided_headline(&self, judgement: &Judgement) -> String {
        let Judgement { estimate, limit, .. } = *judgement;
        let (subject, metric, reads) = (self.subject(), self.budget.metric.label(), self.reading(estimate));
        let side = if estimate.number() > limit.number() { "above" } else { "below" };
        let limit = self.spelt(limit);
        if self.is_at_its_limit(judgement) {
            return format!("undecided: the {metric} of {subject} is at its limit: it reads {reads} against {limit}");
        }
        format!("undecided: the {metric} of {subject} reads {reads}, not provably {side} its {limit} budget")
    }

    pub(super) fn why_undecided(&self, judgement: &Judgement, took: Duration, ran_out_of_time: bool) -> String {
        let (assessment, settings) = (judgement.assessment, &self.spec.settings);
        let allowance = match (settings.samples, settings.max_time) {
            (Some(samples), _) if assessment.runs >= samples => format!("a `samples` of {samples}"),
            (_, Some(max_time)) => format!("a `max_time` of {}", Nanos::from(max_time)),
            (_, None) => format!("the automatic `max_time` of {}", Nanos::from(took)),
        };
        if assessment.runs < assessment.runs_needed {
            let (statistic, needed) = (self.budget.metric.label(), plural(assessment.runs_needed, "run"));
            return format!("{statistic} needs at least {needed}, and {allowance} gave {}; raise it", assessment.runs);
        }
        let is_left_open = question(&self.budget).optional && !assessment.is_beyond;
        let why = match assessment.decision {
            _ if self.is_at_its_limit(judgement) => {
                "it is too close to the budget to tell which side it is on; make it faster, or raise the budget"
            }
            Decision::Rising => "it keeps getting slower, and its latest runs are too close to the budget",
            Decision::NeedsQuiet => {
                "it is within the budget only if all the time that its threads waited for a CPU is taken off; use fewer \
                `threads` or callers, or a quieter machine"
            }
            _ if is_left_open => "it looks harmless, so no more runs were spent on it",
            Decision::NeedsPageFaults => {
                return format!(
                    "one side seems to pay more for page faults, and {allowance} was not enough to tell; raise it, or \
                    set `allocator = \"system\"`"
                );
            }
            Decision::NeedsLongProcess if assessment.processes == 1 => "a fresh process did not confirm it",
            Decision::NeedsLongProcess => {
                return format!(
                    "its processes disagree, as when a model stalls rarely or slows with age, and {allowance} was not \
                    enough to settle that; raise it"
                );
            }
            _ if !ran_out_of_time && settings.samples.is_none() && settings.max_time.is_none() => {
                return format!(
                    "after {}, a decision was out of reach of the automatic `max_time`; use a quieter machine, set a longer \
                    `max_time`, or give the budget more headroom",
                    Nanos::from(took)
                );
            }
            _ => return format!("{allowance} was not enough; raise it, or give the budget more headroom"),
        };
        why.to_owned()
    }
}
