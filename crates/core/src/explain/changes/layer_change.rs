//! How one layer differs between the baseline and the candidate, and how much time, MACs or parameters that adds to the
//! subject of a budget. `diff` makes one of these for every layer of either side, and `ranking` picks the culprits.

use itertools::Itertools;

use super::cause::Cause;
use super::work::{LayerWork, OperatorCall};
use crate::model::{Role, Sides, Subject, is_within};
use crate::quantity::Nanos;

/// The figure by whose growth culprits are ranked.
#[derive(Clone, Copy, PartialEq)]
pub enum RankBy {
    Time,
    Macs,
    Params,
}

pub struct LayerChange<'a> {
    /// The layer's name in the candidate, or in the baseline if it is gone.
    pub name: &'a str,
    /// The outermost layer around this one that is new or gone as a whole. If there is none, this is `name`.
    pub block: &'a str,
    /// Where the layer lies in the candidate. This is `name`, or for a layer that is gone, the nearest container that
    /// remains.
    pub place_in_candidate: &'a str,
    /// The layer's type, such as `Linear`.
    pub class: &'a str,
    /// This is `None` on a side that lacks the layer.
    pub work: Sides<Option<LayerWork<'a>>>,
    /// This is `None` if no pair of runs timed the layers.
    pub added_time: Option<Nanos>,
    /// Whether the layer does different work, or its time differs by more than noise.
    pub has_clearly_changed: bool,
    pub cause: Cause<'a>,
}

impl<'a> LayerChange<'a> {
    pub fn work_of(&self, side: Role) -> Option<&LayerWork<'a>> {
        match side {
            Role::Candidate => self.work.candidate.as_ref(),
            Role::Baseline => self.work.baseline.as_ref(),
        }
    }

    pub fn is_in_candidate(&self) -> bool {
        self.work.candidate.is_some()
    }

    fn calls(&self, side: Role) -> impl Iterator<Item = &OperatorCall<'a>> {
        self.work_of(side).into_iter().flat_map(|work| &work.calls)
    }

    /// Returns the layer's own MACs on one side, or `None` if some call's are unknown.
    pub fn macs(&self, side: Role) -> Option<u64> {
        self.calls(side).map(|call| call.macs).sum()
    }

    /// Returns what this layer added to that figure of `subject`. It is `None` if the layer is no part of the subject,
    /// if the figure is unknown, or if its time differs only by noise.
    pub fn added_to(&self, subject: &Subject, figure: RankBy) -> Option<f64> {
        let params = |side: Role| self.work_of(side).map_or(0.0, |work| work.params as f64);
        match (subject, figure) {
            (_, RankBy::Time) if !self.has_clearly_changed => None,
            (Subject::Op(kind), _) => self.added_to_kind(kind, figure),
            _ if !is_within(self.place_in_candidate, subject.name()) => None,
            (_, RankBy::Time) => self.added_time.map(|time| time.0),
            (_, RankBy::Macs) => Some(self.macs(Role::Candidate)? as f64 - self.macs(Role::Baseline)? as f64),
            (_, RankBy::Params) => Some(params(Role::Candidate) - params(Role::Baseline)),
        }
    }

    /// Does what `added_to` does, for a budget on one kind of operator.
    fn added_to_kind(&self, kind: &str, figure: RankBy) -> Option<f64> {
        let calls = |side: Role| self.calls(side).filter(move |call| call.kind() == kind);
        let signatures = |side: Role| calls(side).map(|call| call.signature).collect_vec();
        if self.cause.is_different_work && signatures(Role::Candidate) == signatures(Role::Baseline) {
            // The layer's cause is about other operators, and would not explain this kind.
            return None;
        }
        let sum = |side: Role| match figure {
            RankBy::Time => calls(side).map(|call| Some(call.time?.0)).sum::<Option<f64>>(),
            RankBy::Macs | RankBy::Params => calls(side).map(|call| Some(call.macs? as f64)).sum(),
        };
        Some(sum(Role::Candidate)? - sum(Role::Baseline)?)
    }
}
