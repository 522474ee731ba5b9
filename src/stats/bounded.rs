//! Verdicts on runs whose own time is known only within bounds, because they waited for a CPU.

use super::{Assessment, Decision, Interval};

/// What to make of disturbed runs.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    /// Leave them out.
    Clean,
    /// Take the highest figure that their waiting allows.
    AtMost,
    /// Take the lowest.
    AtLeast,
}

impl Assessment {
    /// Long runs are the likeliest to be disturbed, so the clean ones can fail a case and never pass it.
    pub fn of_disturbed(assess: impl Fn(View) -> Option<Self>) -> Option<Self> {
        let (clean, at_most, at_least) = (assess(View::Clean), assess(View::AtMost)?, assess(View::AtLeast)?);
        let (lower, upper) = (at_least.interval.lower, at_most.interval.upper);
        let typical = clean.unwrap_or(at_most).interval.estimate;
        let estimate = typical.max(at_least.interval.estimate).min(at_most.interval.estimate);
        let bounded = |assessment| Self { interval: Interval { estimate, lower, upper }, ..assessment };
        let is_bad = |assessment: &Self| matches!(assessment.decision, Decision::Fail | Decision::Suspect);
        Some(match clean {
            _ if at_most.decision == Decision::Pass => bounded(at_most),
            Some(clean) if is_bad(&clean) && at_least.decision != Decision::Fail => clean,
            _ if is_bad(&at_least) => bounded(at_least),
            _ if at_most.is_beyond && !at_least.is_beyond => {
                Self { decision: Decision::NeedsQuiet, ..bounded(at_least) }
            }
            _ => bounded(at_most),
        })
    }
}
