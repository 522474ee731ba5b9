//! From budgets to test cases: one for each subject and metric.

mod case;
mod selection;

use indexmap::IndexMap;

pub use case::{Budget, CaseId, NameTemplate, PlannedCase};
pub use selection::{Everything, Selection};

use crate::profile::{Pattern, ProfileSpec, Subject};

/// A profile with its cases.
pub struct Plan {
    pub spec: ProfileSpec,
    /// As the file gives them. A pattern is one case until `expand` meets it with a model's layers.
    pub declared: Vec<PlannedCase>,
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
    pub fn expand(&self, layers: &[&str]) -> Vec<PlannedCase> {
        let mut limits = IndexMap::new();
        for case in &self.declared {
            let Some(Budget { subject: Subject::Pattern(pattern), metric, limit }) = case.budget() else {
                limits.insert(case.id.clone(), case.limit);
                continue;
            };
            let pattern = Pattern::new(pattern).expect("checked when the file was read");
            let matched: Vec<_> = layers.iter().filter(|layer| !layer.is_empty() && pattern.matches(layer)).collect();
            if matched.is_empty() {
                limits.insert(case.id.clone(), case.limit);
            }
            let targets = matched.into_iter().map(|layer| (Subject::Layer((*layer).to_owned()), metric));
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
