//! One budget of a model that was measured, together with all that its message is written from.
//!
//! The files beside this one add the methods that write each part of the message. This file has only what they share,
//! which is how the budget's subject and its figures are spelt.

use super::comparison::Comparison;
use crate::model::Subject;
use crate::plan::Budget;
use crate::prepare::BaselineInfo;
use crate::profile::ProfileSpec;
use crate::quantity::Quantity;
use crate::report::Verdict;
use crate::samples::Measured;
use crate::util::display;

pub struct MeasuredBudget<'a> {
    pub spec: &'a ProfileSpec,
    pub measured: &'a Measured,
    pub baseline: &'a BaselineInfo,
    /// This is `None` unless a baseline was loaded.
    pub comparison: Option<&'a Comparison<'a>>,
    pub budget: Budget<'a>,
    pub verdict: Verdict,
}

impl MeasuredBudget<'_> {
    pub fn passed(&self) -> bool {
        self.verdict == Verdict::Pass
    }

    pub fn is_on_total(&self) -> bool {
        *self.budget.subject == Subject::Total
    }

    /// Names the budget's subject. The total goes by the profile's name, and a layer is followed by its class.
    pub fn subject_name(&self) -> String {
        let name = self.budget.subject.name();
        match (self.budget.subject, self.measured.inspection.structure.declared.get(name)) {
            (Subject::Total, _) => self.spec.name.clone(),
            (Subject::Layer(_), Some(class)) if !class.is_empty() => format!("{name} ({class})"),
            _ => name.to_owned(),
        }
    }

    /// Spells a limit as every table does. The items of a generation are called tokens.
    pub fn format_limit(&self, limit: Quantity) -> String {
        match limit {
            Quantity::Rate(rate) if self.spec.scenario().phase().is_some() => display::token_rate(rate.0),
            _ => limit.to_string(),
        }
    }

    /// Spells a measured figure. That is done as for a limit, except that a percentage always has one decimal.
    pub fn format_measured(&self, figure: Quantity) -> String {
        if let Quantity::Fraction(part) = figure { display::share(part.0) } else { self.format_limit(figure) }
    }
}
