//! From budgets to test cases: one for each subject and metric.

mod case;
mod selection;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use case::{Budget, CaseId, NameTemplate, PlannedCase};
pub use selection::{Everything, Selection};

use crate::model::{Inspection, Metric, Subject};
use crate::profile::{Pattern, ProfileSpec};

/// A profile with its cases.
pub struct Plan {
    pub spec: ProfileSpec,
    /// As the file gives them. A pattern is one case until `expand` meets it with a model's layers.
    pub declared: Vec<PlannedCase>,
}

/// The layers that a pattern can stand for.
#[derive(Serialize, Deserialize)]
pub struct Matchable {
    ran: Vec<String>,
    fused_holders: Vec<String>,
}

impl Matchable {
    pub fn of(inspection: &Inspection) -> Self {
        let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
        Self { ran: owned(inspection.layer_names()), fused_holders: owned(inspection.fused_holders()) }
    }
}

impl Plan {
    pub fn new(spec: ProfileSpec) -> Self {
        let case = |target, limit| PlannedCase { id: CaseId { profile: spec.name.clone(), target }, limit };
        let in_force = spec.budgets.iter().filter(|(_, limit)| limit.is_some());
        let mut declared: Vec<PlannedCase> =
            in_force.map(|(target, limit)| case(Some(target.clone()), *limit)).collect();
        if declared.is_empty() {
            declared.push(case(None, None));
        }
        Self { spec, declared }
    }

    pub fn is_wanted_by(&self, selection: &dyn Selection) -> bool {
        self.declared.iter().any(|case| selection.may_include(&case.id))
    }

    /// The cases, given the layers that ran. A pattern that matches none of them stays a case.
    pub fn expand(&self, layers: &Matchable) -> Vec<PlannedCase> {
        let mut limits = IndexMap::new();
        for case in &self.declared {
            let Some(Budget { subject: Subject::Pattern(pattern), metric, limit }) = case.budget() else {
                limits.insert(case.id.clone(), case.limit);
                continue;
            };
            let pattern = Pattern::new(pattern).expect("checked when the file was read");
            let fused = layers.fused_holders.iter().filter(|_| metric == Metric::Params);
            let matched: Vec<_> =
                layers.ran.iter().chain(fused).filter(|layer| !layer.is_empty() && pattern.matches(layer)).collect();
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
        limits.into_iter().map(|(id, limit)| PlannedCase { id, limit }).collect()
    }
}
