//! Takes one profile from its plan to its part of the report.

mod inquiry;
mod source_files;
#[cfg(test)]
mod tests;
mod weighing;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::backend::Unavailable;
use crate::explain::{self, Comparison, Explainer};
use crate::measure::{self, FirstRun, Measured, Measurement, WorkerSpec};
use crate::model::Metric;
use crate::plan::{Budget, Matchable, Plan, PlannedCase, Selection};
use crate::prepare::{BaselineInfo, BaselineResolver, ResolvedBaseline};
use crate::profile::{Baseline, Fallback, ProfileSpec};
use crate::util::files;
use crate::verdict::{self, Outcome, Standing};
use crate::{assemble, report};

pub struct Gate<'a> {
    pub resolver: BaselineResolver<'a>,
    /// Replaces each profile's own, unless that is another profile.
    pub baseline: Option<Baseline>,
    /// Where the HTML report will be, for messages.
    pub html: Option<String>,
}

/// A profile whose files and programs have been built.
pub struct Prepared {
    model: WorkerSpec,
    /// `None` unless a case needs it.
    baseline: Option<Result<ResolvedBaseline>>,
    warnings: Vec<String>,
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
    pub fn new(resolver: BaselineResolver<'a>) -> Self {
        Self { resolver, baseline: None, html: None }
    }

    pub fn baseline_of<'b>(&'b self, spec: &'b ProfileSpec) -> Option<&'b Baseline> {
        let own = spec.settings.baseline.as_ref();
        own.filter(|own| matches!(own, Baseline::Profile(_))).or(self.baseline.as_ref()).or(own)
    }

    /// Call this before taking the machine's lock, so that no other job waits for a compiler.
    pub fn prepare(&self, plan: &Plan, selection: &dyn Selection) -> Result<Prepared> {
        let (model, mut warnings) = self.resolver.model(&plan.spec)?;
        let given = self.baseline_of(&plan.spec);
        if given.is_some() && !plan.declared.iter().any(PlannedCase::compares) {
            warnings.push(
                "it has a baseline, and no budget that uses one; add `slowdown = \"3%\"` to its total".to_owned(),
            );
        }
        let needed = plan.declared.iter().find(|case| case.compares() && selection.may_include(&case.id));
        let baseline = needed.and_then(PlannedCase::budget).map(|budget| {
            let key = budget.metric.key();
            let given = given.with_context(|| {
                format!("`{key}` needs a `baseline` in the profile, or --baseline-rev or --baseline-dir")
            })?;
            self.resolver.baseline(&plan.spec, &model, given)
        });
        Ok(Prepared { model, baseline, warnings })
    }

    /// `sides` are the model, and then any baseline.
    pub fn open<'b>(
        &'b self,
        spec: &'b ProfileSpec,
        sides: &[WorkerSpec],
        first_run: FirstRun,
        progress: &'b dyn Fn(&str),
    ) -> Result<Measurement<'b>> {
        let mut measurement =
            Measurement::open(self.resolver.launcher, &spec.settings, sides.to_vec(), first_run, progress)?;
        let folders = [Some(self.resolver.source.folder()), spec.model().file().map(|file| file.with_file_name(""))];
        source_files::locate(
            &mut measurement.measured.inspection,
            &folders.iter().flatten().map(AsRef::as_ref).collect_vec(),
        );
        Ok(measurement)
    }

    pub fn check(
        &self,
        plan: &Plan,
        prepared: Result<Prepared>,
        selection: &dyn Selection,
        progress: &dyn Fn(&str),
    ) -> Checked {
        let checked = prepared.and_then(|prepared| self.measure(plan, prepared, selection, progress));
        checked.unwrap_or_else(|error| self.without_model(plan, selection, &error))
    }

    fn measure(
        &self,
        plan: &Plan,
        prepared: Prepared,
        selection: &dyn Selection,
        progress: &dyn Fn(&str),
    ) -> Result<Checked> {
        let spec = &plan.spec;
        let wanted = || plan.declared.iter().filter(|case| selection.may_include(&case.id));
        let wants = |metric| wanted().any(|case| case.limits(metric));
        let (mut sides, mut standing, mut about) = (vec![prepared.model], Standing::default(), BaselineInfo::default());
        let budgets = wanted().filter_map(PlannedCase::budget).collect_vec();
        let (footprint, load_times) = self.weigh(spec, &sides[0], &budgets, &mut standing, progress);
        let began = self.resolver.launcher.now();
        let (mut spare, was_sought) = (None, prepared.baseline.is_some());
        match prepared.baseline {
            Some(Ok(ResolvedBaseline::Pair(pair, of_baseline))) => {
                let pair = Box::new([pair.candidate, pair.baseline]);
                let deviation = || measure::deviation(self.resolver.launcher, &pair, spec.settings.timeout);
                progress("preparing the comparison");
                standing.deviation =
                    wants(Metric::OutputError).then(|| deviation().map_err(|error| format!("{error:#}")));
                about = of_baseline;
                if wants(Metric::Slowdown) && spec.scenario().rate().is_none() {
                    sides = pair.to_vec();
                }
                spare = Some(pair);
            }
            Some(Ok(ResolvedBaseline::Same(of_baseline))) => {
                (standing.settled, about) = (Some(Outcome::Unchanged), of_baseline)
            }
            Some(Ok(ResolvedBaseline::New(reason))) => standing.settled = Some(Outcome::Skipped(reason)),
            Some(Err(error)) => standing.settled = Some(Outcome::failed(&error)),
            None => {}
        }
        about.warnings = about.warnings.into_iter().chain(prepared.warnings).unique().collect();

        let timed = wanted().any(|case| case.is_timed() && !(case.compares() && standing.settled.is_some()));
        let for_the_report = if timed { FirstRun::Timed } else { FirstRun::Untimed };
        let first_run = if wants(Metric::FirstRun) { FirstRun::Judged } else { for_the_report };
        let mut measurement = self.open(spec, &sides, first_run, progress)?;
        (measurement.began, measurement.measured.footprint, measurement.measured.load_times) =
            (began, footprint, load_times);
        let cases = plan.expand(&Matchable::of(&measurement.measured.inspection));
        let (selected, others): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| selection.includes(&case.id));
        let outcomes = outcomes(&mut measurement, spec, &selected, &standing);
        let failed = inquiry::failed(&selected, &outcomes);
        inquiry::look_for_slow_runs(&mut measurement, &failed, self.resolver.launcher.now() - began);
        inquiry::look_for_stalls(&mut measurement, &failed);
        let measured = &measurement.end();
        let brief = inquiry::needs_a_baseline(&failed, measured).and_then(|timed| {
            if !was_sought {
                let (pair, of_baseline) = self.spare_baseline(spec, &sides[0])?;
                (spare, about) = (Some(pair), BaselineInfo { warnings: about.warnings.clone(), ..of_baseline });
            }
            self.compare_briefly(spec, spare.as_deref()?, timed, progress)
        });
        let comparison = Comparison::new(brief.as_ref().unwrap_or(measured), &about, &spec.settings);
        about.warnings.extend(explain::cut_short(&outcomes));
        let same_as = matches!(standing.settled, Some(Outcome::Unchanged)).then(|| about.label.clone());
        let cases =
            self.report_cases(spec, Some(measured), &about, comparison.as_ref(), selected.iter().zip(&outcomes));
        let profile =
            || report::Profile { same_as, ..assemble::profile(measured, spec, &about, comparison.as_ref(), &cases) };
        Ok(Checked { profile: (!selected.is_empty()).then(profile), cases, filtered_out: names(&others) })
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
        self.report_cases(spec, None, &BaselineInfo::default(), None, cases.iter().map(|case| (case, outcome)))
    }

    fn report_cases<'b>(
        &self,
        spec: &ProfileSpec,
        measured: Option<&Measured>,
        baseline: &BaselineInfo,
        comparison: Option<&Comparison>,
        outcomes: impl Iterator<Item = (&'b PlannedCase, &'b Outcome)>,
    ) -> Vec<report::Case> {
        let file = files::shortened(&self.resolver.source.path).display().to_string();
        let explainer = Explainer { spec, measured, baseline, comparison, file: &file, html: self.html.as_deref() };
        outcomes.map(|(case, outcome)| assemble::case(&explainer, case, outcome)).collect()
    }
}

/// Samples only if a case needs it.
fn outcomes(
    measurement: &mut Measurement,
    spec: &ProfileSpec,
    cases: &[PlannedCase],
    standing: &Standing,
) -> Vec<Outcome> {
    let settle = |case: &PlannedCase| verdict::without_sampling(case.budget()?, &measurement.measured, standing);
    let settled: Vec<Option<Outcome>> = cases.iter().map(settle).collect();
    let open: Vec<&PlannedCase> =
        cases.iter().zip(&settled).filter(|(_, it)| it.is_none()).map(|(case, _)| case).collect();
    let budgets: Vec<Budget> = open.iter().filter_map(|case| case.budget()).collect();
    let sampled = match (!open.is_empty()).then(|| verdict::decide(measurement, spec, &budgets)) {
        Some(Err(error)) => vec![Outcome::failed(&error); open.len()],
        Some(Ok(_)) if budgets.is_empty() => vec![Outcome::Ran],
        Some(Ok(outcomes)) => outcomes,
        None => Vec::new(),
    };
    let mut sampled = sampled.into_iter();
    settled.into_iter().filter_map(|outcome| outcome.or_else(|| sampled.next())).collect()
}
