//! What became of one case, and the verdict that follows from that. An outcome keeps the figures that `explain` puts
//! into words.

use std::time::Duration;

use super::question::question;
use super::timed::Judgement;
use crate::count::Uncounted;
use crate::model::Deviation;
use crate::plan::PlannedCase;
use crate::profile::{Fallback, Settings};
use crate::quantity::Quantity;
use crate::report::Verdict;
use crate::sampling::{Interruption, Overloaded};
use crate::stats::Decision;

/// What became of one case.
#[derive(Clone)]
pub enum Outcome {
    /// The model ran. This is the outcome of the one case of a profile that has no budgets.
    Ran,
    /// A figure that needs no sampling was held to its limit.
    Counted {
        value: u64,
        limit: Quantity,
    },
    /// A time, a share or a slowdown was sampled and judged.
    Timed {
        judgement: Judgement,
        /// The time that its sampling took.
        took: Duration,
        ran_out_of_time: bool,
    },
    /// The two sides' outputs were compared.
    Deviates {
        deviation: Deviation,
        limit: Quantity,
    },
    /// An `accepted` entry allows this change to give any outputs.
    AnyOutputs,
    /// The model cannot keep up with its `rate`.
    Overloaded(Overloaded),
    /// The baseline, which has this label, has the candidate's bytes, settings and code.
    Unchanged(String),
    /// The candidate is the same as the baseline with this label, and the budget requires a speed-up.
    NoFaster(String),
    /// The candidate is the same as the merge base with this label, so any drift was there before this change.
    AddsNoDrift(String),
    /// No run that was taken could be read for it.
    NoSamples,
    /// The case was skipped, for this reason, which the profile allows.
    Skipped(String),
    /// The subject is new since the baseline.
    NotInBaseline,
    Error(Obstacle),
}

/// Why a budget could not be checked.
#[derive(Clone)]
pub enum Obstacle {
    /// Loading or running failed, with this error.
    Failed(String),
    /// The subject did not run, or the pattern matched nothing.
    Absent,
    Uncounted(Uncounted),
    /// `throughput` has no items to count.
    NoItems,
    BaselineFailed(String),
    /// The baseline cannot time the subject, for this reason.
    HiddenInBaseline(String),
}

impl From<Interruption> for Outcome {
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Overloaded(overloaded) => Self::Overloaded(overloaded),
            Interruption::Failed(error) => Self::failed(&error),
        }
    }
}

impl Outcome {
    pub fn failed(error: &anyhow::Error) -> Self {
        Self::Error(Obstacle::Failed(format!("{error:#}")))
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::Ran | Self::AnyOutputs | Self::Unchanged(_) | Self::AddsNoDrift(_) => Verdict::Pass,
            Self::Deviates { deviation: Deviation::Relative { error, .. }, limit } if error.0 <= limit.number() => {
                Verdict::Pass
            }
            Self::Counted { value, limit } if *value as f64 <= limit.number() => Verdict::Pass,
            Self::Counted { .. } | Self::Deviates { .. } | Self::Overloaded(_) | Self::NoFaster(_) => Verdict::Fail,
            Self::Timed { judgement, .. } => match judgement.assessment.decision {
                Decision::Pass => Verdict::Pass,
                Decision::Fail => Verdict::Fail,
                _ => Verdict::Inconclusive,
            },
            Self::NoSamples => Verdict::Inconclusive,
            Self::Skipped(_) | Self::NotInBaseline => Verdict::Skipped,
            Self::Error(_) => Verdict::Error,
        }
    }

    /// Whether this outcome makes the test red. An undecided case does by default, unless it is optional and does not
    /// look bad.
    pub fn fails_the_run(&self, case: &PlannedCase, settings: &Settings) -> bool {
        let is_optional = case.budget().is_some_and(|budget| question(&budget).optional);
        let looks_bad =
            matches!(self, Self::Timed { judgement, .. } if judgement.assessment.is_every_process_beyond_limit);
        match self.verdict() {
            Verdict::Inconclusive => settings.inconclusive == Fallback::Fail && (looks_bad || !is_optional),
            verdict => matches!(verdict, Verdict::Fail | Verdict::Error),
        }
    }
}
