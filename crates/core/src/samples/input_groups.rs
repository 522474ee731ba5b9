//! Groups a profile's plain runs by the input that they had, for a `mix`. The report uses that to show each input's
//! time, and a failure to name the input that became slower.

use indexmap::IndexMap;

use super::measured::Measured;
use super::series::Series;
use crate::backend::Instrumentation;
use crate::model::Role;
use crate::protocol::Timing;
use crate::quantity::{Nanos, Ratio};

/// The runs that had one value of a variable.
#[derive(Default)]
pub struct Group {
    pub times: Vec<Nanos>,
    /// The candidate's time over the baseline's, in each pair.
    pub ratios: Vec<Ratio>,
}

impl Group {
    pub fn slowdown(&self) -> Option<Ratio> {
        Series::of_one_process(self.ratios.iter().copied()).median()
    }
}

impl Measured {
    /// Whether the times that are shown of the total leave out the runs that waited for a CPU.
    pub fn leaves_out_disturbed_runs(&self) -> bool {
        !self.samples.drive.shows_disturbed_runs && self.samples.plain_runs().any(|run| !run.disturbed)
    }

    /// Yields the runs behind the times that are shown of the total.
    pub fn shown_runs(&self) -> impl Iterator<Item = &Timing> {
        let any_clean = self.leaves_out_disturbed_runs();
        self.samples.plain_runs().filter(move |run| !(run.disturbed && any_clean))
    }

    /// Returns a group for each variable and value, in the order of the variants.
    pub fn by_input(&self) -> IndexMap<&(String, String), Group> {
        let mut groups: IndexMap<_, Group> =
            self.labels.iter().flatten().map(|label| (label, Group::default())).collect();
        let variables: Vec<&String> = self.labels[0].iter().map(|(variable, _)| variable).collect();
        groups.sort_by_cached_key(|(variable, _), _| variables.iter().position(|known| *known == variable));
        for run in self.shown_runs() {
            self.labels[run.input.variant].iter().for_each(|label| groups[label].times.push(run.time));
        }
        for iteration in self.samples.compared().into_iter().flat_map(|process| &process.iterations) {
            let plain = |role| iteration.sides.get(role)?.get(Instrumentation::Plain);
            if let Some((run, baseline)) = plain(Role::Candidate).zip(plain(Role::Baseline)) {
                self.labels[run.input.variant]
                    .iter()
                    .for_each(|label| groups[label].ratios.push(run.time / baseline.time));
            }
        }
        groups
    }
}
