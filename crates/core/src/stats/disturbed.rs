//! Judges a case some of whose runs were disturbed, which means that they waited for a CPU with an unknown effect on
//! their time. The true time of such a run lies between its wall time and its wall time less all the waiting. The case
//! is judged at both of those bounds, and a verdict must hold at the bound that is least favourable to it.
//! "Several threads" in `docs/internals/method.md` says when a run is disturbed.

use super::assessment::{Assessment, Decision, Interval};

/// A way to read the disturbed runs.
#[derive(Clone, Copy, PartialEq)]
pub enum DisturbedRunView {
    /// Disturbed runs are left out.
    Undisturbed,
    /// Disturbed runs count with their wall time, which includes their waits.
    AsTimed,
    /// Disturbed runs count with the highest figure that their waits allow.
    AtMost,
    /// Disturbed runs count with the lowest figure that their waits allow.
    AtLeast,
}

/// The undisturbed runs alone can fail a case only if they are over this many times its limit. The runs that escape a
/// busy machine are not a fair sample, and in recorded timings they were off by a tenth.
const MARGIN_FOR_UNDISTURBED_RUNS: f64 = 1.5;
/// A bound is dropped if it lies this many times beyond both the estimate and the limit. It then rests on runs whose
/// waits were as long as the runs themselves, and says nothing.
const MEANINGLESS_BOUND_FACTOR: f64 = 100.0;
/// If the highest estimate is over this many times the lowest, more runs will not remove the doubt.
const HOPELESS_CONTENTION_FACTOR: f64 = 1.5;

impl Assessment {
    /// Judges a case with disturbed runs. `assess` judges it under one reading of them, and gives `None` if that
    /// reading leaves no samples.
    ///
    /// Long runs are the likeliest to be disturbed, so the undisturbed runs alone never pass a case.
    pub fn of_disturbed(limit: f64, assess: impl Fn(DisturbedRunView) -> Option<Self>) -> Option<Self> {
        let undisturbed = assess(DisturbedRunView::Undisturbed);
        let highest = assess(DisturbedRunView::AtMost)?;
        let lowest = assess(DisturbedRunView::AtLeast)?;
        let best_guess = undisturbed.or_else(|| assess(DisturbedRunView::AsTimed))?.interval.estimate;
        let interval = spanning_interval(lowest.interval, highest.interval, best_guess, limit);

        // The reading that is worst for the case decides a pass.
        if !highest.is_beyond_limit {
            return Some(Self { interval, ..highest });
        }
        // The undisturbed runs decide if they are far beyond the limit, unless the lowest reading already fails.
        let far_beyond = undisturbed.filter(|runs| runs.interval.lower > limit * MARGIN_FOR_UNDISTURBED_RUNS);
        if far_beyond.is_some() && lowest.decision != Decision::Fail {
            return far_beyond;
        }
        // The reading that is best for the case decides a failure.
        if lowest.is_beyond_limit {
            return Some(Self { interval, ..lowest });
        }
        // The limit lies between the two readings, so the verdict depends on the waits.
        let is_hopeless = highest.interval.estimate > lowest.interval.estimate * HOPELESS_CONTENTION_FACTOR;
        Some(Self { decision: Decision::NeedsQuietMachine, interval, is_machine_too_busy: is_hopeless, ..lowest })
    }
}

/// Returns the interval from the lower bound of the lowest reading to the upper bound of the highest. Its estimate is
/// `best_guess`, kept between the estimates of those two readings.
fn spanning_interval(lowest: Interval, highest: Interval, best_guess: f64, limit: f64) -> Interval {
    let estimate = best_guess.max(lowest.estimate).min(highest.estimate);
    let is_lower_meaningless = lowest.lower * MEANINGLESS_BOUND_FACTOR < estimate.min(limit);
    let is_upper_meaningless = highest.upper > estimate.max(limit) * MEANINGLESS_BOUND_FACTOR;
    Interval {
        estimate,
        lower: if is_lower_meaningless { 0.0 } else { lowest.lower },
        upper: if is_upper_meaningless { f64::INFINITY } else { highest.upper },
    }
}
