//! Turns a profile's budgets into its test cases, in two stages. `Plan::new` lists the cases as the file declares them,
//! which needs no model. Once the model has run, `Plan::expand` replaces each pattern by a case for every layer that it
//! matches.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::case::{Budget, CaseId, PlannedCase};
use super::selection::Selection;
use crate::model::{Inspection, Metric, Subject};
use crate::profile::{Pattern, ProfileSpec};

/// A profile with its cases.
pub struct Plan {
    pub spec: ProfileSpec,
    /// The cases as the file gives them. A pattern is one case until `expand` matches it against a model's layers.
    pub declared: Vec<PlannedCase>,
}

/// The names of a model's layers that a pattern can match.
#[derive(Serialize, Deserialize)]
pub struct MatchableLayers {
    /// The layers that ran.
    ran: Vec<String>,
    /// The layers that hold parameters but were fused away. Only a pattern with a `params` budget matches them.
    fused_holders: Vec<String>,
}

impl MatchableLayers {
    pub fn of(inspection: &Inspection) -> Self {
        let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
        Self { ran: owned(inspection.layer_names()), fused_holders: owned(inspection.fused_layers_with_parameters()) }
    }

    /// Returns the layers that `pattern` matches for a budget on `metric`. The whole model is never one of them.
    fn matching(&self, pattern: &str, metric: Metric) -> Vec<&String> {
        let pattern = Pattern::new(pattern).expect("checked when the file was read");
        let fused = self.fused_holders.iter().filter(|_| metric == Metric::Params);
        self.ran.iter().chain(fused).filter(|layer| !layer.is_empty() && pattern.matches(layer)).collect()
    }
}

impl Plan {
    /// Lists a case for each budget of `spec`. A profile without budgets gets one case, which checks that the model
    /// runs.
    pub fn new(spec: ProfileSpec) -> Self {
        let case =
            |target, limit| PlannedCase { id: CaseId { profile: spec.name.clone(), target }, limit, accepted: None };
        let in_force = spec.budgets.iter().filter(|(_, limit)| limit.is_some());
        let mut declared: Vec<PlannedCase> =
            in_force.map(|(target, limit)| case(Some(target.clone()), *limit)).collect();
        if declared.is_empty() {
            declared.push(case(None, None));
        }
        Self { spec, declared }
    }

    /// Returns whether `selection` includes any case that this profile may turn out to have.
    pub fn is_wanted_by(&self, selection: &dyn Selection) -> bool {
        self.declared.iter().any(|case| selection.may_include(&case.id))
    }

    /// Returns the final cases, given the model's layers. A pattern that matches none of them stays a case of its own.
    pub fn expand(&self, layers: &MatchableLayers) -> Vec<PlannedCase> {
        let mut limits = IndexMap::new();
        for case in &self.declared {
            let Some(Budget { subject: Subject::Pattern(pattern), metric, limit }) = case.budget() else {
                limits.insert(case.id.clone(), case.limit);
                continue;
            };
            let matched = layers.matching(pattern, metric);
            if matched.is_empty() {
                limits.insert(case.id.clone(), case.limit);
            }
            let targets = matched.into_iter().map(|layer| (Subject::Layer(layer.clone()), metric));
            // An exact name beats a pattern, and among patterns the tightest limit wins.
            for (layer, metric) in targets.filter(|target| !self.spec.budgets.contains_key(target)) {
                let tightest = limits.entry(CaseId::new(&self.spec.name, layer, metric)).or_insert(case.limit);
                if tightest.is_some_and(|tightest| limit.value < tightest.value) {
                    *tightest = case.limit;
                }
            }
        }
        if limits.is_empty() {
            limits.insert(CaseId { profile: self.spec.name.clone(), target: None }, None);
        }
        limits.into_iter().map(|(id, limit)| PlannedCase { id, limit, accepted: None }).collect()
    }
}
