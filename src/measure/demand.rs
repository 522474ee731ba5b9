//! Which runs a round is to have, so that none is spent where no open case needs it.

use crate::backend::Probe;
use crate::plan::Budget;
use crate::profile::{Metric, Subject};
use crate::stats::{Decision, OpenCase, Round};

/// Of the runs that the cases need, this part again is spent on each lane that only the report needs.
const FOR_THE_REPORT: usize = 8;

/// What one case reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    /// The model's own runs.
    Times(Probe),
    Pairs(Probe),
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
}

pub fn probe_for(subject: &Subject) -> Probe {
    match subject {
        Subject::Total => Probe::Plain,
        Subject::Layer(_) | Subject::Pattern(_) => Probe::Layers,
        Subject::Op(_) => Probe::Operators,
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

/// The runs of each lane, by `Probe`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quota(pub [usize; 3]);

impl Quota {
    pub fn most(self) -> usize {
        self.0.into_iter().max().unwrap_or(0)
    }

    pub fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane].max(other.0[lane])))
    }

    /// With a few plain and probed runs, for the report's figures and the culprits.
    pub fn with_report(self) -> Self {
        let few = self.most().div_ceil(FOR_THE_REPORT);
        self.or(Self([few, few, 0]))
    }
}

impl Demands {
    pub fn includes(&self, demand: Demand) -> bool {
        self.of_cases.iter().chain(&self.always).any(|wanted| *wanted == demand)
    }

    /// Of the model's own runs, and of the pairs.
    pub fn quotas(&self, round: Round, open: &[OpenCase]) -> [Quota; 2] {
        let most_lacking = open.iter().map(OpenCase::runs_lacking).max().unwrap_or(0);
        let runs_for = |case: &OpenCase| {
            let only_lacks_runs = case.assessment.is_none_or(|it| it.decision == Decision::NeedsRuns);
            match case.runs_lacking() {
                // The round is for the case that lacks most, and the others get their part of it.
                lacking @ 1.. if only_lacks_runs => (round.runs * lacking).div_ceil(most_lacking),
                _ => round.runs,
            }
        };
        let of_cases = open.iter().filter_map(|case| Some((*self.of_cases.get(case.index)?, runs_for(case))));
        let mut quotas = [Quota::default(); 2];
        for (demand, runs) in of_cases.chain(self.always.iter().map(|demand| (*demand, round.runs))) {
            let quota = match demand {
                Demand::Times(probe) => &mut quotas[0].0[probe as usize],
                Demand::Pairs(probe) => &mut quotas[1].0[probe as usize],
                Demand::FirstRuns => continue,
            };
            *quota = runs.max(*quota);
        }
        quotas
    }
}
