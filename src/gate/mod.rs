//! Takes one profile from its plan to its part of the report.

#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result};

use crate::backend::Unavailable;
use crate::baseline::{Finder, Found};
use crate::executable::Executables;
use crate::explain::Explainer;
use crate::judge::{self, Outcome};
use crate::measure::{Launcher, Measured, Measurement, Side};
use crate::plan::{Budget, Plan, PlannedCase, Selection};
use crate::profile::{Baseline, Fallback, ModelSource, ProfileSpec, Source};
use crate::{assemble, files, report};

pub struct Gate<'a> {
    pub launcher: &'a dyn Launcher,
    pub executables: Executables,
    pub source: &'a Source,
    pub machine: Option<&'a str>,
    /// Replaces each profile's own.
    pub baseline: Option<Baseline>,
    pub scratch: &'a Path,
    /// Where the HTML report will be, for messages.
    pub html: Option<String>,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Checked {
    /// `None` if the model did not load.
    pub profile: Option<report::Profile>,
    pub cases: Vec<report::Case>,
    pub filtered_out: Vec<String>,
}

impl Checked {
    pub fn add_to(self, report: &mut report::Report) {
        report.profiles.extend(self.profile);
        report.cases.extend(self.cases);
    }
}

/// Whether an error means that the profile is to be skipped.
pub fn is_skipped(spec: &ProfileSpec, error: &anyhow::Error) -> bool {
    error.is::<Unavailable>() && spec.settings.if_unavailable == Fallback::Skip
}

fn names(cases: &[PlannedCase]) -> Vec<String> {
    cases.iter().map(|case| case.id.to_string()).collect()
}

impl<'a> Gate<'a> {
    /// With none of the command line's choices.
    pub fn new(launcher: &'a dyn Launcher, executables: Executables, source: &'a Source, scratch: &'a Path) -> Self {
        Self { launcher, executables, source, machine: None, baseline: None, scratch, html: None }
    }

    /// Call this before taking the machine's lock, so that no other job waits for a compiler.
    /// A build that fails is reported when its profile is opened.
    pub fn build_worker(&self, spec: &ProfileSpec) {
        let _ = self.executables.get(spec.settings.cargo_profile.as_deref());
    }

    /// Loads the model, and beside it any `baseline` file, which runs under the same settings.
    pub fn open<'b>(
        &'b self,
        spec: &'b ProfileSpec,
        baseline: Option<&Path>,
        timed: bool,
        progress: &'b dyn Fn(&str),
    ) -> Result<Measurement<'b>> {
        let executable = self.executables.get(spec.settings.cargo_profile.as_deref())?;
        let (model, setup) = (spec.model().clone(), spec.settings.setup.clone());
        let model = Side { executable, model, setup, fixed_addresses: baseline.is_some() };
        let baseline = baseline.map(|path| Side { model: ModelSource::File(path.to_owned()), ..model.clone() });
        Measurement::open(self.launcher, &spec.settings, [model].into_iter().chain(baseline).collect(), timed, progress)
    }

    pub fn check(&self, plan: &Plan, selection: &dyn Selection, progress: &dyn Fn(&str)) -> Checked {
        let wanted = || plan.declared.iter().filter(|case| selection.may_include(&case.id));
        let found = wanted().any(PlannedCase::compares).then(|| self.find_baseline(&plan.spec));
        let (path, label, no_baseline) = match &found {
            Some(Ok(Found::File { path, label, .. })) => (Some(path.as_path()), label.as_str(), None),
            Some(Ok(Found::New(reason))) => (None, "", Some(Outcome::Skipped(reason.clone()))),
            Some(Err(error)) => (None, "", Some(Outcome::failed(error))),
            None => (None, "", None),
        };
        let mut measurement = match self.open(&plan.spec, path, wanted().any(PlannedCase::is_timed), progress) {
            Ok(measurement) => measurement,
            Err(error) => return self.without_model(plan, selection, &error),
        };
        let cases = plan.expand(&measurement.measured.inspection.layer_names());
        let (selected, others): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| selection.includes(&case.id));
        let outcomes = outcomes(&mut measurement, &plan.spec, &selected, no_baseline.as_ref());
        let measured = &measurement.measured;
        Checked {
            profile: (!selected.is_empty()).then(|| assemble::profile(measured, &plan.spec, label)),
            cases: self.report_cases(&plan.spec, Some(measured), label, selected.iter().zip(&outcomes)),
            filtered_out: names(&others),
        }
    }

    /// The cases of a profile that could not be measured at all.
    fn without_model(&self, plan: &Plan, selection: &dyn Selection, error: &anyhow::Error) -> Checked {
        let is_wanted = |PlannedCase { id, .. }: &PlannedCase| {
            selection.includes(id) || (selection.may_include(id) && selection.names_layers_of(id))
        };
        let (selected, others): (Vec<_>, Vec<_>) = plan.declared.iter().cloned().partition(is_wanted);
        let outcome =
            if is_skipped(&plan.spec, error) { Outcome::Skipped(format!("{error:#}")) } else { Outcome::failed(error) };
        Checked { profile: None, cases: self.all_alike(&plan.spec, &selected, &outcome), filtered_out: names(&others) }
    }

    pub fn all_alike(&self, spec: &ProfileSpec, cases: &[PlannedCase], outcome: &Outcome) -> Vec<report::Case> {
        self.report_cases(spec, None, "", cases.iter().map(|case| (case, outcome)))
    }

    fn report_cases<'b>(
        &self,
        spec: &ProfileSpec,
        measured: Option<&Measured>,
        baseline: &str,
        outcomes: impl Iterator<Item = (&'b PlannedCase, &'b Outcome)>,
    ) -> Vec<report::Case> {
        let file = files::shortened(&self.source.path).display().to_string();
        let explainer = Explainer { spec, measured, baseline, file: &file, html: self.html.as_deref() };
        outcomes.map(|(case, outcome)| assemble::case(&explainer, case, outcome)).collect()
    }

    pub fn find_baseline(&self, spec: &ProfileSpec) -> Result<Found> {
        let baseline = self.baseline.as_ref().or(spec.settings.baseline.as_ref());
        let baseline =
            baseline.context("`slowdown` needs a `baseline` in the profile, or --baseline-rev or --baseline-dir")?;
        Finder { source: self.source, machine: self.machine, scratch: self.scratch }.find(spec, baseline)
    }
}

/// Samples only if a case needs it.
fn outcomes(
    measurement: &mut Measurement,
    spec: &ProfileSpec,
    cases: &[PlannedCase],
    no_baseline: Option<&Outcome>,
) -> Vec<Outcome> {
    let settle = |case: &PlannedCase| judge::without_sampling(case.budget()?, &measurement.measured, no_baseline);
    let settled: Vec<Option<Outcome>> = cases.iter().map(settle).collect();
    let open: Vec<&PlannedCase> =
        cases.iter().zip(&settled).filter(|(_, it)| it.is_none()).map(|(case, _)| case).collect();
    let budgets: Vec<Budget> = open.iter().filter_map(|case| case.budget()).collect();
    let sampled = match (!open.is_empty()).then(|| judge::decide(measurement, spec, &budgets)) {
        Some(Err(error)) => vec![Outcome::failed(&error); open.len()],
        Some(Ok(_)) if budgets.is_empty() => vec![Outcome::Ran],
        Some(Ok(outcomes)) => outcomes,
        None => Vec::new(),
    };
    let mut sampled = sampled.into_iter();
    settled.into_iter().filter_map(|outcome| outcome.or_else(|| sampled.next())).collect()
}
