//! Turns the outcomes of one profile's cases into its part of the report.

use super::context::{Gate, reason_to_skip};
use crate::backend::LoadError;
use crate::explain::{Comparison, Explainer};
use crate::plan::{Plan, PlannedCase, Selection};
use crate::prepare::BaselineInfo;
use crate::profile::ProfileSpec;
use crate::samples::Measured;
use crate::util::files;
use crate::verdict::Outcome;
use crate::{assemble, report};

/// One profile's part of the report.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Checked {
    /// This is `None` if the model did not load.
    pub profile: Option<report::Profile>,
    pub cases: Vec<report::Case>,
    /// The names of the cases that the command line did not select.
    pub filtered_out: Vec<String>,
}

impl Checked {
    pub fn add_to(self, report: &mut report::Report) {
        report.profiles.extend(self.profile);
        report.cases.extend(self.cases);
    }
}

pub(super) fn names(cases: &[PlannedCase]) -> Vec<String> {
    cases.iter().map(|case| case.id.to_string()).collect()
}

impl Gate<'_> {
    /// Gives their outcome to the cases of a profile that could not be measured at all.
    pub(super) fn without_model(&self, plan: &Plan, selection: &dyn Selection, error: LoadError) -> Checked {
        let is_wanted = |PlannedCase { id, .. }: &PlannedCase| {
            selection.includes(id) || (selection.may_include(id) && selection.names_layers_of(id))
        };
        let (selected, others): (Vec<_>, Vec<_>) = plan.declared.iter().cloned().partition(is_wanted);
        let outcome = match reason_to_skip(&plan.spec, &error) {
            Some(reason) => Outcome::Skipped(reason.to_owned()),
            None => Outcome::failed(&error.into()),
        };
        Checked { profile: None, cases: self.all_alike(&plan.spec, &selected, &outcome), filtered_out: names(&others) }
    }

    /// Reports these cases with one outcome for them all.
    pub fn all_alike(&self, spec: &ProfileSpec, cases: &[PlannedCase], outcome: &Outcome) -> Vec<report::Case> {
        self.report_cases(spec, None, &BaselineInfo::default(), None, cases.iter().map(|case| (case, outcome)))
    }

    pub(super) fn report_cases<'b>(
        &self,
        spec: &ProfileSpec,
        measured: Option<&Measured>,
        baseline: &BaselineInfo,
        comparison: Option<&Comparison>,
        outcomes: impl Iterator<Item = (&'b PlannedCase, &'b Outcome)>,
    ) -> Vec<report::Case> {
        let file = files::shortened(&self.resolver.source.path).display().to_string();
        let explainer = Explainer {
            spec,
            measured,
            baseline,
            comparison,
            file: &file,
            html: self.html.as_deref(),
            how_to_accept: self.how_to_accept.as_deref(),
        };
        outcomes.map(|(case, outcome)| assemble::case(&explainer, case, outcome)).collect()
    }
}
