//! How much of its budgets each layer, each kind of operator and the total has used. The tables show that in their
//! "Budget" column, and the HTML page uses it to mark the layers that failed.

use std::collections::HashMap;

use crate::model::Subject;
use crate::report::types::{Profile, Report};

/// How one subject stands against all of its budgets.
#[derive(Clone, Copy, Default)]
pub(crate) struct BudgetUse {
    /// The use of the budget that is most worth showing.
    shown: Option<Use>,
    /// Whether any of the subject's cases failed.
    pub failed: bool,
}

/// The use of one budget. Of two, the greater is more worth showing, and the fields are compared in order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Use {
    /// This is false for a count that passed. Such a limit is usually met exactly, so its 100% would say nothing.
    is_informative: bool,
    /// The part of the budget that is used, where 1 is all of it.
    part: f64,
}

impl BudgetUse {
    /// Returns the text of a table's cell, such as "85%", or "✗ 170%" for a failure.
    pub fn describe(self) -> String {
        let used = self.shown.map(|used| format!("{:.0}%", used.part * 100.0)).unwrap_or_default();
        if self.failed { format!("✗ {used}") } else { used }
    }
}

impl Report {
    /// Returns an entry for each subject of `profile` that has a budget.
    pub(crate) fn budget_use<'a>(&'a self, profile: &'a Profile) -> HashMap<&'a Subject, BudgetUse> {
        let mut subjects: HashMap<&Subject, BudgetUse> = HashMap::new();
        for case in self.cases_of(profile) {
            let Some(subject) = &case.subject else { continue };
            let known = subjects.entry(subject).or_default();
            let is_a_count = !matches!(case.unit.as_deref(), Some("ns" | "fraction" | "bytes" | "items/s"));
            let is_informative = case.failed || !is_a_count;
            let used = case.used().map(|part| Use { is_informative, part });
            if used > known.shown {
                known.shown = used;
            }
            known.failed |= case.failed;
        }
        subjects
    }
}
