//! Works out which runs a round is to have, so that none is spent where no open case needs it.
//!
//! A budget on the total needs plain runs, and one on a layer needs runs that time the layers. Once a case is decided,
//! its kind of run is no longer taken.

use itertools::Itertools;

use super::quota::Quota;
use crate::backend::Instrumentation;
use crate::model::Metric;
use crate::plan::Budget;
use crate::protocol::instrumentation_for;
use crate::stats::{Decision, OpenCase, Round};

/// The kind of sample that one case reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    /// It reads runs of the candidate alone.
    Times(Instrumentation),
    Pairs(Instrumentation),
    FirstRuns,
}

impl Demand {
    pub fn of(budget: &Budget) -> Self {
        let instrumentation = instrumentation_for(budget.subject);
        match budget.metric {
            Metric::FirstRun => Self::FirstRuns,
            Metric::Slowdown | Metric::Drift => Self::Pairs(instrumentation),
            _ => Self::Times(instrumentation),
        }
    }

    fn slot(self) -> Option<Instrumentation> {
        if let Self::Times(slot) | Self::Pairs(slot) = self { Some(slot) } else { None }
    }
}

/// What one pass of the sampling loop is for.
#[derive(Clone, Default)]
pub struct Demands {
    /// What each of the loop's questions reads.
    pub of_cases: Vec<Demand>,
    /// These are met in every iteration, whichever cases are open.
    pub always: Vec<Demand>,
    /// Whether the calibration workload is to run too.
    pub workload: bool,
}

impl Demands {
    fn all(&self) -> impl Iterator<Item = Demand> {
        self.of_cases.iter().chain(&self.always).copied()
    }

    pub fn compares(&self) -> bool {
        self.all().any(|demand| matches!(demand, Demand::Pairs(_)))
    }

    /// Counts the run slots that are read.
    pub fn slots(&self) -> usize {
        self.all().filter_map(|demand| demand.slot().map(|slot| slot as usize)).unique().count()
    }

    fn quota(&self, round: Round, open: &[OpenCase], runs_for: impl Fn(&OpenCase) -> usize) -> Quota {
        let of_cases = open.iter().filter_map(|case| Some((*self.of_cases.get(case.index)?, runs_for(case))));
        let mut quota = Quota::default();
        for (demand, runs) in of_cases.chain(self.always.iter().map(|demand| (*demand, round.runs))) {
            if let Some(slot) = demand.slot() {
                quota = quota.or(Quota::of(slot, runs));
            }
        }
        quota
    }

    /// Returns the quota for a round of the candidate alone.
    pub fn of_own_runs(&self, round: Round, open: &[OpenCase]) -> Quota {
        let most_lacking = open.iter().map(OpenCase::runs_lacking).max().unwrap_or(0);
        self.quota(round, open, |case| match case.runs_lacking() {
            // The round is for the case that lacks most, and the others get their part of it.
            lacking @ 1.. if case.assessment.is_none() || case.is(Decision::NeedsRuns) => {
                (round.runs * lacking).div_ceil(most_lacking)
            }
            _ => round.runs,
        })
    }

    /// Returns the quota for a round of pairs. A stall shows in any slot, so the slots share the round's runs, unless
    /// each is always to have them all.
    pub fn of_pairs(&self, round: Round, open: &[OpenCase]) -> Quota {
        let quota = self.quota(round, open, |_| round.runs);
        if self.always.is_empty() { quota.shared_out(round.runs) } else { quota }
    }
}
