//! What the search for a profile's baseline, or for its release, means for its comparisons.

use anyhow::Result;

use crate::launcher::WorkerSpec;
use crate::model::Sides;
use crate::prepare::{BaselineInfo, ResolvedBaseline};
use crate::verdict::Outcome;

/// Whether there is a baseline to run, and otherwise why not.
pub enum BaselineState {
    /// No selected case needs a baseline, so none was looked for.
    NotSought,
    /// The baseline differs from the candidate, so the two are to be run.
    Differs(Box<Sides<WorkerSpec>>),
    /// The baseline, which has this label, has the candidate's bytes, settings and code.
    Unchanged(String),
    /// There is nothing to compare with, and every comparison has this outcome.
    Missing(Outcome),
}

/// What a profile's `drift` budgets need.
pub enum Drift {
    /// They are to be measured against this release, which differs from the candidate.
    ToMeasure(ResolvedBaseline),
    /// They all have this outcome, without any timing.
    Settled(Outcome),
}

impl BaselineState {
    /// Reads the result of the search, and also returns what the report is to say of the baseline.
    pub fn of(resolved: Option<Result<ResolvedBaseline>>) -> (Self, BaselineInfo) {
        match resolved {
            None => (Self::NotSought, BaselineInfo::default()),
            Some(Ok(ResolvedBaseline::Pair(pair, info))) => (Self::Differs(pair), info),
            Some(Ok(ResolvedBaseline::Same(info))) => (Self::Unchanged(info.label.clone()), info),
            Some(Ok(ResolvedBaseline::New(reason))) => {
                (Self::Missing(Outcome::Skipped(reason)), BaselineInfo::default())
            }
            Some(Err(error)) => (Self::Missing(Outcome::failed(&error)), BaselineInfo::default()),
        }
    }

    pub fn pair(&self) -> Option<&Sides<WorkerSpec>> {
        if let Self::Differs(pair) = self { Some(pair) } else { None }
    }

    /// Returns the outcome of all the comparisons, if that is known without running anything.
    pub fn outcome_without_running(&self) -> Option<Outcome> {
        match self {
            Self::NotSought | Self::Differs(_) => None,
            Self::Unchanged(label) => Some(Outcome::Unchanged(label.clone())),
            Self::Missing(outcome) => Some(outcome.clone()),
        }
    }
}
