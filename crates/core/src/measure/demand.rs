//! Which runs a round is to have, so that none is spent where no open case needs it.

use itertools::Itertools;

use crate::backend::Instrumentation;
use crate::model::{Metric, Subject};
use crate::plan::Budget;
use crate::stats::{Decision, OpenCase, Round};

/// Of the runs that the cases need, this part again is spent on each lane that only the report needs.
const FOR_THE_REPORT: usize = 8;
/// An instrumented run can cost many plain ones, and the report's medians gain little from more than these in a round.
const MOST_FOR_THE_REPORT: usize = 24;

/// What one case reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    /// The model's own runs.
    Times(Instrumentation),
    Pairs(Instrumentation),
    FirstRuns,
}

impl Demand {
    pub fn of(budget: &Budget) -> Self {
        let probe = probe_for(budget.subject);
        match budget.metric {
            Metric::FirstRun => Self::FirstRuns,
            Metric::Slowdown => Self::Pairs(probe),
            _ => Self::Times(probe),
        }
    }

    fn lane(self) -> Option<Instrumentation> {
        if let Self::Times(lane) | Self::Pairs(lane) = self { Some(lane) } else { None }
    }
}

pub fn probe_for(subject: &Subject) -> Instrumentation {
    match subject {
        Subject::Total => Instrumentation::Plain,
        Subject::Layer(_) | Subject::Pattern(_) => Instrumentation::Layers,
        Subject::Op(_) => Instrumentation::Operators,
    }
}

/// What a profile's sampling is for.
#[derive(Clone, Default)]
pub struct Demands {
    /// For each question.
    pub of_cases: Vec<Demand>,
    /// Met in every iteration, whichever cases are open.
    pub always: Vec<Demand>,
    pub workload: bool,
}

/// The runs of each lane, by `Instrumentation`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quota(pub [usize; 3]);

impl Quota {
    pub fn most(self) -> usize {
        self.0.into_iter().max().unwrap_or(0)
    }

    pub fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane].max(other.0[lane])))
    }

    /// The lanes that have any runs share `calls` equally.
    pub fn shared_out(self, calls: usize) -> Self {
        let lanes = self.0.iter().filter(|runs| **runs > 0).count();
        Self(self.0.map(|runs| if runs > 0 { calls.div_ceil(lanes) } else { 0 }))
    }

    /// With a few plain and instrumented runs, for the report's figures and the culprits.
    pub fn with_report(self) -> Self {
        let few = self.most().div_ceil(FOR_THE_REPORT).min(MOST_FOR_THE_REPORT);
        self.or(Self([few, few, 0]))
    }
}

impl Demands {
    fn all(&self) -> impl Iterator<Item = Demand> {
        self.of_cases.iter().chain(&self.always).copied()
    }

    pub fn compares(&self) -> bool {
        self.all().any(|demand| matches!(demand, Demand::Pairs(_)))
    }

    /// How many lanes are read.
    pub fn lanes(&self) -> usize {
        self.all().filter_map(|demand| Some(demand.lane()? as usize)).unique().count()
    }

    fn quota(&self, round: Round, open: &[OpenCase], runs_for: impl Fn(&OpenCase) -> usize) -> Quota {
        let of_cases = open.iter().filter_map(|case| Some((*self.of_cases.get(case.index)?, runs_for(case))));
        let mut quota = Quota::default();
        for (demand, runs) in of_cases.chain(self.always.iter().map(|demand| (*demand, round.runs))) {
            demand.lane().into_iter().for_each(|lane| quota.0[lane as usize] = runs.max(quota.0[lane as usize]));
        }
        quota
    }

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

    /// A stall shows in any lane, so the lanes share a round's runs, unless each is always to have them all.
    pub fn of_pairs(&self, round: Round, open: &[OpenCase]) -> Quota {
        let quota = self.quota(round, open, |_| round.runs);
        if self.always.is_empty() { quota.shared_out(round.runs) } else { quota }
    }
}
