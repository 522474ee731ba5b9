//! Describes a case that has neither passed nor failed yet. The schedule sizes the next round from these cases, and the
//! sampler uses them to choose which kinds of run that round makes.

use super::super::assessment::{Assessment, Decision};
use super::super::design::CaseSpec;

/// A round takes this many times the runs that are lacking. The number that a case needs depends on the median time of
/// a run, which moves as runs come in.
const MARGIN_ON_LACKING_RUNS: f64 = 1.15;

/// A case that is still undecided.
#[derive(Clone, Copy)]
pub struct OpenCase {
    /// The position of the case among those that the sampling loop was given.
    pub index: usize,
    pub spec: CaseSpec,
    /// The fewest runs that give the case an upper bound.
    pub runs_for_a_bound: usize,
    /// The result of the latest interim analysis, or `None` while the case has no samples.
    pub assessment: Option<Assessment>,
}

impl OpenCase {
    /// Returns how many more runs should be taken before the case can have a verdict.
    pub fn runs_lacking(&self) -> usize {
        match self.assessment {
            Some(assessment) => (assessment.runs_lacking() as f64 * MARGIN_ON_LACKING_RUNS).ceil() as usize,
            None => self.runs_for_a_bound,
        }
    }

    /// Returns whether the latest estimate is beyond the limit.
    pub fn is_beyond_limit(&self) -> bool {
        self.assessment.is_some_and(|assessment| assessment.is_beyond_limit)
    }

    /// Returns whether the latest interim analysis came to `decision`.
    pub fn is(&self, decision: Decision) -> bool {
        self.assessment.is_some_and(|assessment| assessment.decision == decision)
    }
}
