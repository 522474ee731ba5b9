//! Takes one profile from its budgets to its verdicts.

mod baseline;
mod calibration;
mod cases;
mod counted;
mod explain;
mod judge;
mod measurement;
#[cfg(test)]
mod scripted;
mod summary;
#[cfg(test)]
mod tests;
mod timing;

use std::path::Path;

use anyhow::Result;

pub use cases::{Case, case_name, cases, missing};
pub use counted::value as counted_value;
pub use judge::statistic_of;
pub use measurement::{Findings, Measurement};
pub use summary::summarise;

use crate::measure::Launcher;
use crate::profile::{Baseline, Fallback, Metric, ModelSource, Profile, Source, Subject};
use crate::report;
use crate::runtime::Unavailable;
use baseline::{Finder, Found};
use cases::Budget;
use explain::{Explainer, Outcome};

/// Which cases a run wants.
pub trait Selection {
    fn includes(&self, name: &str) -> bool;

    /// Like `includes`, and also true for a pattern that could yield a wanted case.
    fn may_include(&self, case: &Case) -> bool;

    /// Whether it asks for layers that this pattern would have yielded. If the model does not
    /// load, the pattern's own case must fail in their place.
    fn names_layers_of(&self, _pattern: &Case) -> bool {
        false
    }
}

pub struct Everything;

impl Selection for Everything {
    fn includes(&self, _: &str) -> bool {
        true
    }

    fn may_include(&self, _: &Case) -> bool {
        true
    }
}

pub struct Gate<'a> {
    pub launcher: &'a dyn Launcher,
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
pub fn is_skipped(profile: &Profile, error: &anyhow::Error) -> bool {
    error.is::<Unavailable>() && profile.settings.if_unavailable == Fallback::Skip
}

impl Gate<'_> {
    pub fn check(&self, profile: &Profile, selection: &dyn Selection, progress: &dyn Fn(&str)) -> Checked {
        let mut wanted = cases(profile, &[]);
        wanted.retain(|case| selection.may_include(case));
        let compares = wanted.iter().any(|case| case.has(|budget| budget.metric == Metric::Slowdown));
        let baseline = compares.then(|| self.find_baseline(profile));
        let (path, label) = match &baseline {
            Some(Ok(Found::File { path, label, .. })) => (Some(ModelSource::File(path.clone())), label.as_str()),
            _ => (None, ""),
        };

        progress("loading");
        let mut measurement = match Measurement::open(self.launcher, profile, path, wanted.iter().any(Case::is_timed)) {
            Ok(measurement) => measurement,
            Err(error) => return self.without_model(profile, selection, &error),
        };
        let layers: Vec<String> = measurement.findings.inspection.layers.keys().cloned().collect();
        let (selected, others): (Vec<Case>, Vec<Case>) =
            cases(profile, &layers).into_iter().partition(|case| selection.includes(&case.name));
        let kinds: Vec<&str> = measurement.findings.counts.kind_macs.keys().map(String::as_str).collect();
        let untimed = |case: &Case| {
            without_timing(case.budget.as_ref()?, &measurement.findings, profile, &kinds, baseline.as_ref())
        };
        let mut outcomes: Vec<Option<Outcome>> = selected.iter().map(untimed).collect();
        time_the_rest(&mut measurement, profile, &selected, &mut outcomes, progress);

        let measured = (!selected.is_empty()).then(|| summary::summarise(&measurement.findings, profile, label));
        let cases = self.explain(profile, measured.as_ref(), selected.iter().zip(outcomes.into_iter().flatten()));
        Checked { profile: measured, cases, filtered_out: others.into_iter().map(|case| case.name).collect() }
    }

    /// The cases of a profile that could not be measured at all.
    fn without_model(&self, profile: &Profile, selection: &dyn Selection, error: &anyhow::Error) -> Checked {
        let is_wanted = |case: &Case| {
            selection.includes(&case.name) || (selection.may_include(case) && selection.names_layers_of(case))
        };
        let (selected, others): (Vec<Case>, Vec<Case>) = cases(profile, &[]).into_iter().partition(is_wanted);
        let outcome =
            || if is_skipped(profile, error) { Outcome::Skipped } else { Outcome::Error }(format!("{error:#}"));
        let cases = self.explain(profile, None, selected.iter().map(|case| (case, outcome())));
        Checked { profile: None, cases, filtered_out: others.into_iter().map(|case| case.name).collect() }
    }

    fn explain<'a>(
        &self,
        profile: &Profile,
        measured: Option<&report::Profile>,
        outcomes: impl Iterator<Item = (&'a Case, Outcome)>,
    ) -> Vec<report::Case> {
        let file = crate::files::shortened(&self.source.path).display().to_string();
        let explainer = Explainer { profile, measured, file: &file, html: self.html.as_deref() };
        outcomes.map(|(case, outcome)| explainer.case(case, outcome)).collect()
    }

    /// Why `profile` has no baseline yet, if that is a reason to skip its comparisons.
    pub fn new_since_baseline(&self, profile: &Profile) -> Option<String> {
        match self.find_baseline(profile) {
            Ok(Found::New(reason)) => Some(reason),
            _ => None,
        }
    }

    pub fn skip(&self, profile: &Profile, cases: &[Case], reason: &str) -> Vec<report::Case> {
        self.explain(profile, None, cases.iter().map(|case| (case, Outcome::Skipped(reason.to_owned()))))
    }

    fn find_baseline(&self, profile: &Profile) -> Result<Found> {
        let Some(baseline) = self.baseline.as_ref().or(profile.settings.baseline.as_ref()) else {
            anyhow::bail!("`slowdown` needs a `baseline` in the profile, or --baseline-rev or --baseline-dir");
        };
        Finder { source: self.source, machine: self.machine, scratch: self.scratch }.find(profile, baseline)
    }
}

/// The outcome of a budget, unless it takes sampling.
fn without_timing(
    budget: &Budget,
    findings: &Findings,
    profile: &Profile,
    kinds: &[&str],
    baseline: Option<&Result<Found>>,
) -> Option<Outcome> {
    if let Some(reason) = missing(&budget.subject, &findings.inspection, kinds) {
        return Some(Outcome::Error(reason));
    }
    match budget.metric {
        Metric::Slowdown => without_comparison(&budget.subject, findings, baseline?),
        Metric::Throughput if findings.inspection.items_per_run.is_none() => Some(Outcome::Error(
            "`throughput` counts items by the first input, which is not a tensor or a list".to_owned(),
        )),
        metric if metric.is_timed() => None,
        metric => Some(
            counted::value(findings, profile, &budget.subject, metric).map_or_else(Outcome::Error, Outcome::Counted),
        ),
    }
}

fn without_comparison(subject: &Subject, findings: &Findings, found: &Result<Found>) -> Option<Outcome> {
    let baseline = match (found, &findings.baseline) {
        (Err(error), _) => return Some(Outcome::Error(format!("{error:#}"))),
        (Ok(Found::New(reason)), _) => return Some(Outcome::Skipped(reason.clone())),
        (Ok(_), None) => {
            return Some(Outcome::Error(format!(
                "the baseline: {}",
                findings.loaded.baseline_error.as_deref().unwrap_or("it did not load")
            )));
        }
        (Ok(_), Some(baseline)) => baseline,
    };
    let called = |kind: &String| {
        baseline
            .calls
            .iter()
            .any(|call| call.depth == 0 && crate::count::kind(&baseline.operators[call.operator]) == *kind)
    };
    let (name, hidden) = match subject {
        Subject::Layer(name) if !baseline.layers.contains_key(name) => (name, &baseline.structure.without_layers),
        Subject::Op(kind) if !called(kind) => (kind, &baseline.structure.without_operators),
        _ => return None,
    };
    Some(match hidden {
        Some(reason) => Outcome::Error(format!("`{name}` cannot be compared. In the baseline, {reason}")),
        None => Outcome::Skipped(format!("`{name}` did not run in the baseline; the total shows what it costs")),
    })
}

/// Fills in the outcomes that are still missing.
fn time_the_rest(
    measurement: &mut Measurement,
    profile: &Profile,
    cases: &[Case],
    outcomes: &mut [Option<Outcome>],
    progress: &dyn Fn(&str),
) {
    let open: Vec<_> = cases.iter().zip(outcomes).filter(|(_, outcome)| outcome.is_none()).collect();
    if open.is_empty() {
        return;
    }
    let budgets: Vec<&Budget> = open.iter().filter_map(|(case, _)| case.budget.as_ref()).collect();
    let timed = timing::decide(measurement, profile, &budgets, progress);
    for (index, (case, outcome)) in open.into_iter().enumerate() {
        *outcome = Some(match &timed {
            Err(error) => Outcome::Error(format!("{error:#}")),
            Ok(_) if case.budget.is_none() => Outcome::Ran,
            Ok(timed) => Outcome::Timed { judgement: timed.judgements[index], max_time: timed.max_time },
        });
    }
}
