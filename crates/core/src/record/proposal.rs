//! The budgets that recording is to write, and how they read.

use crate::model::{Metric, Subject};
use crate::plan::CaseId;
use crate::profile::{Calibration, ProfileSpec};
use crate::quantity::{Fraction, Quantity};
use crate::util::display;

pub struct NewBudget {
    pub subject: Subject,
    pub metric: Metric,
    pub limit: Quantity,
    /// For a time: the part added to what was measured.
    pub headroom: Option<Fraction>,
}

pub struct Proposal<'a> {
    pub spec: &'a ProfileSpec,
    pub budgets: Vec<NewBudget>,
    pub calibration: Option<Calibration>,
    pub warnings: Vec<String>,
}

/// How a limit is written in TOML.
pub fn literal(limit: Quantity) -> String {
    let whole = |number: f64| display::exact(number as u64).replace(',', "_");
    match limit {
        Quantity::Time(_) | Quantity::Fraction(_) => {
            format!("\"{}\"", limit.to_string().replace(' ', "").replace('µ', "u"))
        }
        Quantity::Bytes(bytes) => format!("\"{}B\"", whole(bytes)),
        Quantity::Rate(rate) => rate.0.to_string(),
        Quantity::Count(count) => whole(count),
    }
}

impl NewBudget {
    pub fn id(&self, spec: &ProfileSpec) -> CaseId {
        CaseId::new(&spec.name, self.subject.clone(), self.metric)
    }

    /// The limit that `spec` has on the same case.
    pub fn limit_in(&self, spec: &ProfileSpec) -> Option<Quantity> {
        spec.budgets.get(&(self.subject.clone(), self.metric))?.map(|limit| limit.value)
    }
}

impl Proposal<'_> {
    /// A line for each budget, with what it was before.
    pub fn describe(&self) -> Vec<String> {
        let budgets = self.budgets.iter().map(|budget| {
            let step = match budget.limit_in(self.spec) {
                Some(before) if before == budget.limit => format!("{}, unchanged", literal(before)),
                Some(before) => format!("{} -> {}", literal(before), literal(budget.limit)),
                None => format!("{}, new", literal(budget.limit)),
            };
            let headroom =
                budget.headroom.map(|part| format!(" ({:.0}% headroom)", part.0 * 100.0)).unwrap_or_default();
            format!("{}: {}{headroom}", budget.id(self.spec), step.replace('"', ""))
        });
        let calibration = self.calibration.iter().map(|it| format!("{} calibration: {}", self.spec.name, it.time));
        let warnings = self.warnings.iter().map(|warning| format!("{} warning: {warning}", self.spec.name));
        budgets.chain(calibration).chain(warnings).collect()
    }
}
