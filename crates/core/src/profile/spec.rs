//! A profile as the rest of the harness sees it, once the file has been read. One table of `profiles.toml` gives a
//! `ProfileSpec` for each point of its sweep, and for each phase of a generation.

use super::budgets::Budgets;
use super::model_source::ModelSource;
use super::scenario::Scenario;
use super::settings::Settings;
use super::sweep::{self, SweepPoint};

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

    pub fn model(&self) -> &ModelSource {
        self.settings.model.as_ref().expect("a file that leaves a profile without a model is refused")
    }
}
