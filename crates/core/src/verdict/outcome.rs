//! What became of one case, and the verdict that follows from that.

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

#[derive(Clone)]
pub enum Outcome {
    /// The one case of a profile without budgets.
    Ran,
    Counted {
        value: u64,
        limit: Quantity,
    },
    Timed {
        judgement: Judgement,
        /// What its sampling took, and whether that was all that it was allowed.
        took: Duration,
        ran_out_of_time: bool,
    },
    Deviates {
        deviation: Deviation,
        limit: Quantity,
    },
    Overloaded(Overloaded),
    /// The baseline has the model's bytes, settings and code.
    Unchanged,
    /// The same, where the budget requires a speed-up.
    NoFaster,
    /// No run that was taken could be read for it.
    NoSamples,
    /// For a reason that the profile allows.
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
    NoItems,
    BaselineFailed(String),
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
            Self::Ran | Self::Unchanged => Verdict::Pass,
            Self::Deviates { deviation: Deviation::Relative { error, .. }, limit } if error.0 <= limit.number() => {
                Verdict::Pass
            }
            Self::Counted { value, limit } if *value as f64 <= limit.number() => Verdict::Pass,
            Self::Counted { .. } | Self::Deviates { .. } | Self::Overloaded(_) | Self::NoFaster => Verdict::Fail,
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

    pub fn fails_the_run(&self, case: &PlannedCase, settings: &Settings) -> bool {
        let is_optional = case.budget().is_some_and(|budget| question(&budget).optional);
        let looks_bad = matches!(self, Self::Timed { judgement, .. } if judgement.assessment.is_always_beyond);
        match self.verdict() {
            Verdict::Inconclusive => settings.inconclusive == Fallback::Fail && (looks_bad || !is_optional),
            verdict => matches!(verdict, Verdict::Fail | Verdict::Error),
        }
    }
}
