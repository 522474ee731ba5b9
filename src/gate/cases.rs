//! From budgets to test cases: one for each subject and metric.

use indexmap::IndexMap;

use crate::display::{abridged, did_you_mean};
use crate::model::{Inspection, lineage};
use crate::profile::{Limit, Metric, Pattern, Profile, Subject, is_pattern};

#[derive(Clone, Debug)]
pub struct Budget {
    pub subject: Subject,
    pub metric: Metric,
    pub limit: Limit,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    /// `None` for the one case of a profile without budgets.
    pub budget: Option<Budget>,
}

impl Case {
    pub fn is_timed(&self) -> bool {
        self.budget.as_ref().is_none_or(|budget| budget.metric.is_timed())
    }

    pub fn has(&self, wanted: impl Fn(&Budget) -> bool) -> bool {
        self.budget.as_ref().is_some_and(wanted)
    }

    /// If it stands for cases that only the model's layers can name, what those begin and end with.
    pub fn around_pattern(&self) -> Option<(&str, &str)> {
        let Subject::Layer(pattern) = &self.budget.as_ref()?.subject else { return None };
        let end = self.name.rfind("::").filter(|_| is_pattern(pattern))?;
        Some((&self.name[..end - pattern.len()], &self.name[end..]))
    }
}

pub fn case_name(profile: &Profile, subject: &Subject, metric: Metric) -> String {
    format!("{}::{}::{}", profile.name, subject.label(), metric.label())
}

/// The cases of `profile`, given the layers that ran. A pattern that matches none of them is a
/// case under its own name.
pub fn cases(profile: &Profile, layers: &[String]) -> Vec<Case> {
    let mut limits: IndexMap<(Subject, Metric), Limit> = IndexMap::new();
    for (key @ (subject, metric), limit) in &profile.budgets {
        let Some(limit) = *limit else { continue };
        let matched: Vec<&String> = match subject {
            Subject::Layer(name) if is_pattern(name) => {
                let pattern = Pattern::new(name).expect("checked when the file was read");
                layers.iter().filter(|layer| !layer.is_empty() && pattern.matches(layer)).collect()
            }
            _ => Vec::new(),
        };
        if matched.is_empty() {
            limits.insert(key.clone(), limit);
        }
        let keys = matched.into_iter().map(|layer| (Subject::Layer(layer.clone()), *metric));
        for key in keys.filter(|key| !profile.budgets.contains_key(key)) {
            let tightest = limits.entry(key).or_insert(limit);
            if limit.value < tightest.value {
                *tightest = limit;
            }
        }
    }
    if limits.is_empty() {
        return vec![Case { name: format!("{}::runs", profile.name), budget: None }];
    }
    let case = |((subject, metric), limit)| Case {
        name: case_name(profile, &subject, metric),
        budget: Some(Budget { subject, metric, limit }),
    };
    limits.into_iter().map(case).collect()
}

/// Why `subject` cannot be found in the model, if it cannot. `kinds` are those that it called.
pub fn missing(subject: &Subject, inspection: &Inspection, kinds: &[&str]) -> Option<String> {
    let structure = &inspection.structure;
    match subject {
        Subject::Total => None,
        Subject::Layer(name) if inspection.layers.contains_key(name) => None,
        Subject::Layer(name) => Some(match &structure.without_layers {
            Some(reason) => format!("`{name}` cannot be budgeted: {reason}"),
            None => missing_layer(name, inspection),
        }),
        Subject::Op(kind) if kinds.contains(&kind.as_str()) => None,
        Subject::Op(kind) => Some(match &structure.without_operators {
            Some(reason) => format!("`{kind}` cannot be budgeted: {reason}"),
            None => format!(
                "no `{kind}` operator ran{}\n  kinds that ran: {}",
                did_you_mean(kind, kinds.iter().copied()),
                abridged(kinds)
            ),
        }),
    }
}

fn missing_layer(name: &str, inspection: &Inspection) -> String {
    let mut declared = inspection.structure.declared.keys().filter(|layer| !layer.is_empty());
    let idle = match Pattern::new(name) {
        Ok(pattern) if is_pattern(name) => declared.find(|layer| pattern.matches(layer)),
        _ => declared.find(|layer| *layer == name),
    };
    let Some(idle) = idle else {
        let ran = inspection.layers.keys().map(String::as_str).filter(|layer| !layer.is_empty());
        let problem = if is_pattern(name) { "no layer matches" } else { "the model has no layer" };
        return format!("{problem} `{name}`{}", did_you_mean(name, ran));
    };
    let container = lineage(idle).find_map(|ancestor| inspection.layers.get_index_of(ancestor)).unwrap_or(0);
    let is_fused = |name: &str| name.contains("_transformer_encoder_layer") || name.contains("_native_multi_head");
    let fused = inspection
        .calls
        .iter()
        .any(|call| call.layer == container && is_fused(&inspection.operators[call.operator].name));
    let parent = inspection.layers.get_index(container).map(|(name, _)| name).filter(|name| !name.is_empty());
    let parent = parent.map_or("the model".to_owned(), |name| format!("`{name}`"));
    if fused {
        format!("`{idle}` exists, but was fused into {parent}, which runs as one operator; budget that instead")
    } else {
        format!(
            "`{idle}` exists, but was never called with these inputs, or left no operator in the graph, or {parent} used its weights directly"
        )
    }
}
