//! Tracks what a profile does with the variables of its `sweep` and `mix`. A variable that changes nothing would
//! measure the same thing several times, so it is a mistake. Code or an ONNX graph can read a variable itself, so
//! for those the unused variables are passed on, and are checked when the model loads.

use std::collections::HashSet;

use super::model_source::{ModelSource, PythonCall, RoutineCall};
use super::settings::Settings;
use super::spec::ProfileSpec;
use super::sweep::SweepPoint;

/// The variables that have an effect, by where they have it.
#[derive(Default)]
pub struct VariableUses {
    /// The variables that an input or a scenario names. It is filled while those are parsed.
    pub named: Vec<String>,
    /// The variables whose `at` tables change a setting. Such a table overrides keys for one value of a variable.
    pub with_settings: HashSet<String>,
    /// The variables whose `at` tables hold only budgets.
    pub budgeted: HashSet<String>,
}

/// The variables that no input or scenario refers to, for one combination of their values.
pub struct UnreferencedVariables {
    /// The variables whose `at` tables change a setting.
    pub with_settings: SweepPoint,
    /// The variables that change nothing in how the model runs, unless the model reads them itself.
    pub unused: SweepPoint,
}

impl VariableUses {
    /// Returns the unnamed variables of each of `points`, in the same order.
    pub fn unnamed_in(&self, points: &[ProfileSpec]) -> Vec<UnreferencedVariables> {
        let named: HashSet<&String> = self.named.iter().collect();
        let of_point = |point: &ProfileSpec| {
            let of_the_mix = point.scenario().mix.first().map(|mixed| mixed.values.clone()).unwrap_or_default();
            let variables = point.sweep.clone().into_iter().chain(of_the_mix);
            let unnamed = variables.filter(|(variable, _)| !named.contains(variable));
            let (with_settings, unused) = unnamed.partition(|(variable, _)| self.with_settings.contains(variable));
            UnreferencedVariables { with_settings, unused }
        };
        points.iter().map(of_point).collect()
    }
}

impl UnreferencedVariables {
    /// Records the variables in `settings`, if the model is of a kind that can read them itself.
    pub fn pass_to_the_model(self, settings: &mut Settings) {
        if let Some(
            ModelSource::Routine(RoutineCall { must_read, .. }) | ModelSource::Python(PythonCall { must_read, .. }),
        ) = &mut settings.model
        {
            *must_read = self.unused.into_keys().collect();
        } else if is_onnx_model(settings) {
            settings.setup.dimensions = self.unused;
            settings.setup.optional_dimensions = self.with_settings;
        }
    }
}

pub fn is_onnx_model(settings: &Settings) -> bool {
    settings.model.as_ref().and_then(ModelSource::file).is_some_and(crate::formats::onnx::is_onnx)
}
