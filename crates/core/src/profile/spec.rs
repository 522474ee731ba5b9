//! A profile as the rest of the harness sees it, once the file has been read. One table of `profiles.toml` gives a
//! `ProfileSpec` for each point of its sweep, and for each phase of a generation.

use super::accepted::Accepted;
use super::budgets::{Budgets, Limit};
use super::model_source::ModelSource;
use super::pattern::Pattern;
use super::scenario::Scenario;
use super::settings::Settings;
use super::sweep::{self, SweepPoint};
use crate::model::{Metric, Subject};

/// One point of a profile's sweep, with every override applied.
#[derive(Clone, Debug, PartialEq)]
pub struct ProfileSpec {
    /// The full name, with the sweep point and the phase, such as `alexnet::batch_8`.
    pub name: String,
    /// The name of the profile's table in the file, such as `alexnet`.
    pub table: String,
    pub sweep: SweepPoint,
    /// The line of that table in the file, from 1.
    pub line: usize,
    pub settings: Settings,
    pub budgets: Budgets,
}

impl ProfileSpec {
    pub fn scenario(&self) -> &Scenario {
        &self.settings.setup.scenario
    }

    /// Returns the part of the name after the table's, such as `batch_8`. It is also the key under `at` for this point
    /// alone.
    pub fn label(&self) -> String {
        sweep::label(&self.sweep, self.scenario().phase())
    }

    /// Returns the `accepted` entries that count against `earlier`, which is this profile at another revision.
    pub fn accepted_since(&self, earlier: &Self) -> Vec<Accepted> {
        let mut lacking = Accepted::not_among(&self.settings.accepted, &earlier.settings.accepted);
        lacking.retain(|entry| entry.amounts.is_for_point(&self.label()));
        lacking
    }

    /// Returns the limit on one metric of one subject. A layer that has no budget of its own has the tightest of the
    /// patterns that match it.
    pub fn limit_on(&self, subject: &Subject, metric: Metric) -> Option<Limit> {
        if let Some(own) = self.budgets.get(&(subject.clone(), metric)) {
            return *own;
        }
        let Subject::Layer(layer) = subject else { return None };
        let matches = |subject: &Subject| matches!(subject, Subject::Pattern(pattern) if Pattern::new(pattern).is_ok_and(|it| it.matches(layer)));
        let matching = self.budgets.iter().filter(|((subject, limited), _)| *limited == metric && matches(subject));
        matching
            .filter_map(|(_, limit)| *limit)
            .min_by(|one, other| one.value.number().total_cmp(&other.value.number()))
    }

    pub fn model(&self) -> &ModelSource {
        self.settings.model.as_ref().expect("a file that leaves a profile without a model is refused")
    }
}
