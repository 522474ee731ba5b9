//! Counts the runs that each run slot is to make in one round. `demand` works a quota out from the cases that are still
//! open.

use crate::backend::Instrumentation;

/// A slot that only the report needs gets one run for this many that the cases need.
const FOR_THE_REPORT: usize = 8;
/// An instrumented run can cost many plain ones, and the report's medians gain little from more than these in a round.
const MOST_FOR_THE_REPORT: usize = 24;

/// The number of runs for each kind of instrumentation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quota {
    pub plain: usize,
    pub layers: usize,
    pub operators: usize,
}

impl Quota {
    /// Gives all the runs to one slot.
    pub fn of(slot: Instrumentation, runs: usize) -> Self {
        match slot {
            Instrumentation::Plain => Self { plain: runs, ..Self::default() },
            Instrumentation::Layers => Self { layers: runs, ..Self::default() },
            Instrumentation::Operators => Self { operators: runs, ..Self::default() },
        }
    }

    pub fn runs(self, slot: Instrumentation) -> usize {
        match slot {
            Instrumentation::Plain => self.plain,
            Instrumentation::Layers => self.layers,
            Instrumentation::Operators => self.operators,
        }
    }

    /// Lists the slots that have any runs.
    pub fn slots(self) -> impl Iterator<Item = Instrumentation> {
        Instrumentation::ALL.into_iter().filter(move |slot| self.runs(*slot) > 0)
    }

    /// Returns the runs of the busiest slot, which is the number of iterations that the round takes.
    pub fn most(self) -> usize {
        self.plain.max(self.layers).max(self.operators)
    }

    /// Returns the smallest quota that meets both.
    pub fn or(self, other: Self) -> Self {
        Self {
            plain: self.plain.max(other.plain),
            layers: self.layers.max(other.layers),
            operators: self.operators.max(other.operators),
        }
    }

    /// Shares `calls` equally among the slots that have any runs.
    pub fn shared_out(self, calls: usize) -> Self {
        let count = self.slots().count();
        self.slots().map(|slot| Self::of(slot, calls.div_ceil(count))).fold(Self::default(), Self::or)
    }

    /// Adds a few plain runs and a few that time the layers, for the report's figures and the culprits.
    pub fn with_report(self) -> Self {
        let few = self.most().div_ceil(FOR_THE_REPORT).min(MOST_FOR_THE_REPORT);
        self.or(Self { plain: few, layers: few, operators: 0 })
    }
}
