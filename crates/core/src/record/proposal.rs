//! The budgets that recording means to write for one profile. `limits` makes a proposal, `edit` puts it into the file,
//! and the user is shown a line for each of its budgets, with the limit before and after.

use crate::model::{Metric, Subject};
use crate::plan::CaseId;
use crate::profile::{Calibration, ProfileSpec};
use crate::quantity::{Fraction, Quantity};
use crate::util::display;

pub struct Proposal<'a> {
    /// The profile as it is before recording.
    pub spec: &'a ProfileSpec,
    pub budgets: Vec<NewBudget>,
    /// With `None`, the file keeps whatever `calibration` it has.
    pub calibration: Option<Calibration>,
    pub warnings: Vec<String>,
}

pub struct NewBudget {
    pub subject: Subject,
    pub metric: Metric,
    pub limit: Quantity,
    /// The part that was added to a measured time. It is `None` for a limit that is not timed.
    pub headroom: Option<Fraction>,
}

/// Writes a limit as a TOML value, such as `"4.5ms"` or `1_234`.
pub fn toml_literal(limit: Quantity) -> String {
    let integer = |number: f64| display::exact(number as u64).replace(',', "_");
    match limit {
        Quantity::Time(_) | Quantity::Fraction(_) => {
            format!("\"{}\"", limit.to_string().replace(' ', "").replace('µ', "u"))
        }
        Quantity::Bytes(bytes) => format!("\"{}B\"", integer(bytes)),
        Quantity::Rate(rate) => rate.0.to_string(),
        Quantity::Count(count) => integer(count),
    }
}

impl NewBudget {
    pub fn id(&self, spec: &ProfileSpec) -> CaseId {
        CaseId::new(&spec.name, self.subject.clone(), self.metric)
    }

    /// Returns the limit that `spec` has on the same subject and metric.
    pub fn limit_in(&self, spec: &ProfileSpec) -> Option<Quantity> {
        spec.limit_on(&self.subject, self.metric).map(|limit| limit.value)
    }

    /// Writes a line such as "resnet::total::p50: 12ms -> 14.1ms (40% headroom)". `spec` has the old limit.
    fn describe(&self, spec: &ProfileSpec) -> String {
        let show = |limit: Quantity| toml_literal(limit).replace('"', "");
        let change = match self.limit_in(spec) {
            Some(old) if old == self.limit => format!("{}, unchanged", show(old)),
            Some(old) => format!("{} -> {}", show(old), show(self.limit)),
            None => format!("{}, new", show(self.limit)),
        };
        let headroom = self.headroom.map(|part| format!(" ({:.0}% headroom)", part.0 * 100.0)).unwrap_or_default();
        format!("{}: {change}{headroom}", self.id(spec))
    }
}

impl Proposal<'_> {
    /// Returns a line for each budget, for the calibration and for each warning.
    pub fn describe(&self) -> Vec<String> {
        let name = &self.spec.name;
        let budgets = self.budgets.iter().map(|budget| budget.describe(self.spec));
        let calibration =
            self.calibration.iter().map(|calibration| format!("{name} calibration: {}", calibration.time));
        let warnings = self.warnings.iter().map(|warning| format!("{name} warning: {warning}"));
        budgets.chain(calibration).chain(warnings).collect()
    }
}
