//! The words for a timed case that sampling left undecided, because its confidence interval still contains its limit.
//!
//! The remedy depends on the reason. A figure that is right at its limit needs a faster model or a higher budget,
//! whereas a wide interval needs more time or a quieter machine. So the message says which it is.

use std::time::Duration;

use super::measured_budget::MeasuredBudget;
use crate::quantity::Nanos;
use crate::stats::{Decision, Interval};
use crate::util::display::plural;
use crate::verdict::{Judgement, question};

/// A figure is at its limit if its whole interval is within a margin of the limit. The margin is this part of the
/// limit.
const MARGIN: f64 = 0.05;
/// For a `slowdown`, the margin is this part of the slowdown that is allowed, and at least one percentage point.
const SLOWDOWN_MARGIN: f64 = 1.0 / 3.0;
const MIN_SLOWDOWN_MARGIN: f64 = 0.01;

impl MeasuredBudget<'_> {
    pub(super) fn undecided_headline(&self, judgement: &Judgement) -> String {
        let subject = self.subject_name();
        let metric = self.budget.metric.label();
        let estimate = self.format_measured(judgement.estimate);
        let limit = self.format_limit(judgement.limit);
        if self.is_at_its_limit(judgement) {
            return format!(
                "undecided: the {metric} of {subject} is at its limit: it reads {estimate} against {limit}"
            );
        }
        let direction = if judgement.estimate.number() > judgement.limit.number() { "above" } else { "below" };
        format!("undecided: the {metric} of {subject} reads {estimate}, not provably {direction} its {limit} budget")
    }

    /// Says what stood in the way of a verdict, and what to do about it. `took` is how long sampling went on.
    pub(super) fn why_undecided(&self, judgement: &Judgement, took: Duration, ran_out_of_time: bool) -> String {
        let assessment = judgement.assessment;
        let settings = &self.spec.settings;
        let allowance = self.sampling_allowance(assessment.runs, took);
        if assessment.runs < assessment.runs_needed {
            let statistic = self.budget.metric.label();
            let needed = plural(assessment.runs_needed, "run");
            return format!("{statistic} needs at least {needed}, and {allowance} gave {}; raise it", assessment.runs);
        }
        let may_stay_undecided = question(&self.budget).optional && !assessment.is_beyond_limit;
        let gave_up_early = !ran_out_of_time && settings.samples.is_none() && settings.max_time.is_none();
        match assessment.decision {
            _ if self.is_at_its_limit(judgement) => {
                "it is too close to the budget to tell which side it is on; make it faster, or raise the budget"
                    .to_owned()
            }
            Decision::Rising => "it keeps getting slower, and its latest runs are too close to the budget".to_owned(),
            Decision::NeedsQuietMachine => {
                "it is within the budget only if all the time that its threads waited for a CPU is \
                taken off; use fewer `threads` or callers, or a quieter machine"
                    .to_owned()
            }
            _ if may_stay_undecided => "it looks harmless, so no more runs were spent on it".to_owned(),
            Decision::NeedsPageFaults => format!(
                "one side seems to pay more for page faults, and {allowance} was not enough to tell; raise it, or \
                set `allocator = \"system\"`"
            ),
            Decision::NeedsLongProcess if assessment.processes == 1 => "a fresh process did not confirm it".to_owned(),
            Decision::NeedsLongProcess => format!(
                "its processes disagree, as when a model stalls rarely or slows with age, and {allowance} was not \
                enough to settle that; raise it"
            ),
            _ if gave_up_early => format!(
                "after {}, a decision was out of reach of the automatic `max_time`; use a quieter machine, set a \
                longer `max_time`, or give the budget more headroom",
                Nanos::from(took)
            ),
            _ => format!("{allowance} was not enough; raise it, or give the budget more headroom"),
        }
    }

    /// Names the setting that ended sampling after so many `runs`.
    fn sampling_allowance(&self, runs: usize, took: Duration) -> String {
        match (self.spec.settings.samples, self.spec.settings.max_time) {
            (Some(samples), _) if runs >= samples => format!("a `samples` of {samples}"),
            (_, Some(max_time)) => format!("a `max_time` of {}", Nanos::from(max_time)),
            (_, None) => format!("the automatic `max_time` of {}", Nanos::from(took)),
        }
    }

    /// Returns whether the interval is so narrow that it is the figure itself, and not noise, that prevents a verdict.
    pub(super) fn is_at_its_limit(&self, judgement: &Judgement) -> bool {
        // For a slowdown, these are ratios of the two sides' times, so 1 means no change.
        let Interval { lower, upper, .. } = judgement.assessment.interval;
        let limit = judgement.assessment.limit;
        let is_slowdown = self.budget.metric.is_paired();
        let margin =
            if is_slowdown { (SLOWDOWN_MARGIN * (limit - 1.0).abs()).max(MIN_SLOWDOWN_MARGIN) } else { MARGIN * limit };
        let is_narrow = (limit - margin..=limit).contains(&lower) && (limit..=limit + margin).contains(&upper);
        let is_close_call = matches!(
            judgement.assessment.decision,
            Decision::NeedsProcesses | Decision::NeedsLongProcess | Decision::NeedsWholeRuns
        );
        let may_be_unchanged = is_slowdown && (lower..=upper).contains(&1.0);
        is_close_call && is_narrow && !may_be_unchanged
    }
}
