//! Verdicts on runs whose own time is known only within bounds, because they waited for a CPU.

use super::{Assessment, Decision, Interval};

/// What to make of disturbed runs.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    /// Leave them out.
    Clean,
    /// Take their wall time, waits and all.
    AsTimed,
    /// Take the highest figure that their waiting allows.
    AtMost,
    /// Take the lowest.
    AtLeast,
}

/// The runs that escape a busy machine are no fair sample. In recordings they were off by a tenth.
const MARGIN_FOR_CLEAN_RUNS: f64 = 1.5;
/// A wait can be as long as its run. A bound that lies this many times away rests on such runs, and is no bound.
const OPEN_BEYOND: f64 = 100.0;
/// Waits that leave this factor between the highest estimate and the lowest will not go away with more runs.
const DROWNING: f64 = 1.5;

impl Assessment {
    /// Long runs are the likeliest to be disturbed, so the clean ones never pass a case. They can fail one
    /// that is far over `ceiling`.
    pub fn of_disturbed(ceiling: f64, assess: impl Fn(View) -> Option<Self>) -> Option<Self> {
        let (clean, at_most, at_least) = (assess(View::Clean), assess(View::AtMost)?, assess(View::AtLeast)?);
        let typical = clean.or_else(|| assess(View::AsTimed))?.interval.estimate;
        let estimate = typical.max(at_least.interval.estimate).min(at_most.interval.estimate);
        let (lower, upper) = (at_least.interval.lower, at_most.interval.upper);
        let lower = if lower * OPEN_BEYOND < estimate.min(ceiling) { 0.0 } else { lower };
        let upper = if upper > estimate.max(ceiling) * OPEN_BEYOND { f64::INFINITY } else { upper };
        let bounded = |assessment| Self { interval: Interval { estimate, lower, upper }, ..assessment };
        Some(match clean.filter(|clean| clean.interval.lower > ceiling * MARGIN_FOR_CLEAN_RUNS) {
            _ if !at_most.is_beyond => bounded(at_most),
            Some(clean) if at_least.decision != Decision::Fail => clean,
            _ if at_least.is_beyond => bounded(at_least),
            _ => {
                let is_drowned_by_waits = at_most.interval.estimate > at_least.interval.estimate * DROWNING;
                Self { decision: Decision::NeedsQuiet, is_drowned_by_waits, ..bounded(at_least) }
            }
        })
    }
}
