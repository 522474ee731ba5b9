//! Checks one profile, which is a model with its inputs and budgets. It measures the model, reaches a verdict on each
//! budget's test case, explains the failures and makes the profile's part of the report.
//!
//! `Gate::measure` lists those stages. It runs in the controller, the process that `cargo test` starts, and has worker
//! processes run the models. The [`Gate`] holds what all the profiles of a file share.

use anyhow::Result;
use itertools::Itertools;

use super::baseline_state::{BaselineState, Drift};
use super::context::{Gate, Prepared};
use super::diagnosis::FailedCases;
use super::results::{Checked, names};
use crate::backend::LoadError;
use crate::explain::Comparison;
use crate::launcher::deviation;
use crate::model::{Deviation, Metric};
use crate::plan::{Budget, MatchableLayers, Plan, PlannedCase, Selection};
use crate::prepare::BaselineInfo;
use crate::profile::ProfileSpec;
use crate::protocol::PerSide;
use crate::sampling::{FirstRun, Measurement};
use crate::util::ci::is_in_ci;
use crate::verdict::{KnownBeforeTiming, Outcome};
use crate::{assemble, explain, report, verdict};

/// The cases of a profile that the command line may have selected. A wildcard such as `"conv*"` is still one case here,
/// because the model's layers are not known yet.
struct Wanted<'a>(Vec<&'a PlannedCase>);

impl<'a> Wanted<'a> {
    fn of(plan: &'a Plan, selection: &dyn Selection) -> Self {
        Self(plan.declared.iter().filter(|case| selection.may_include(&case.id)).collect())
    }

    fn has_limit_on(&self, metric: Metric) -> bool {
        self.0.iter().any(|case| case.limits(metric))
    }

    fn budgets(&self) -> Vec<Budget<'a>> {
        self.0.iter().filter_map(|case| case.budget()).collect()
    }

    /// Returns whether a case is left that takes pairs of runs.
    fn needs_pairs(&self, known: &KnownBeforeTiming) -> bool {
        self.0.iter().any(|case| case.budget().is_some_and(|it| it.metric.is_paired()) && !is_settled(case, known))
    }

    /// Says whether the first run is timed, and whether a verdict rests on it.
    fn first_run(&self, known: &KnownBeforeTiming) -> FirstRun {
        let needs_timing = |case: &&PlannedCase| case.is_timed() && !is_settled(case, known);
        if self.has_limit_on(Metric::FirstRun) {
            FirstRun::Judged
        } else if self.0.iter().any(needs_timing) {
            FirstRun::Timed
        } else {
            FirstRun::Untimed
        }
    }
}

/// Returns whether a case is a comparison whose outcome is known without running the other side.
fn is_settled(case: &PlannedCase, known: &KnownBeforeTiming) -> bool {
    case.needs_baseline() && known.comparison_outcome.is_some()
        || case.limits(Metric::Drift) && known.drift_outcome.is_some()
}

impl Gate<'_> {
    /// Measures and judges the selected cases of a profile. Call this while holding the machine's lock.
    pub fn check(
        &self,
        plan: &Plan,
        prepared: Result<Prepared, LoadError>,
        selection: &dyn Selection,
        progress: &dyn Fn(&str),
    ) -> Checked {
        let Ok(mut prepared) = prepared else { return self.check_once(plan, prepared, selection, progress) };
        let candidate = prepared.candidate.clone();
        let adds_no_drift = matches!(prepared.drift, Some(Drift::Settled(Outcome::AddsNoDrift(_))));
        let is_set_against_release =
            matches!(prepared.drift, Some(Drift::ToMeasure(_) | Drift::Settled(Outcome::Unchanged(_))));
        let mut checked = match prepared.drift.take() {
            Some(Drift::ToMeasure(release)) => self.check_with_drift(plan, prepared, release, selection, progress),
            drift => self.check_once(plan, Ok(Prepared { drift, ..prepared }), selection, progress),
        };
        if is_set_against_release {
            self.note_drift(&plan.spec, &checked);
        }
        if let Some(profile) = &mut checked.profile {
            profile.known_drift = adds_no_drift.then(|| self.known_drift(&plan.spec)).flatten();
            // CI publishes its report, and a file that git ignores may be a secret.
            if checked.cases.iter().any(|case| case.can_be_accepted) && !is_in_ci() {
                let read = self.resolver.paths_read(&plan.spec, &candidate).unwrap_or_default();
                let files = read.into_iter().filter(|path| path.is_file());
                profile.files_read = report::hashes_of_files(&self.resolver.source.folder(), files);
            }
        }
        checked
    }

    /// Makes one measurement, with at most one other side.
    pub(super) fn check_once(
        &self,
        plan: &Plan,
        prepared: Result<Prepared, LoadError>,
        selection: &dyn Selection,
        progress: &dyn Fn(&str),
    ) -> Checked {
        let checked = prepared.and_then(|prepared| self.measure(plan, prepared, selection, progress));
        checked.unwrap_or_else(|error| self.without_model(plan, selection, error))
    }

    fn measure(
        &self,
        plan: &Plan,
        prepared: Prepared,
        selection: &dyn Selection,
        progress: &dyn Fn(&str),
    ) -> Result<Checked, LoadError> {
        let spec = &plan.spec;
        let wanted = Wanted::of(plan, selection);
        let candidate = prepared.candidate;
        let (baseline, mut baseline_info) = BaselineState::of(prepared.baseline);
        baseline_info.warnings = baseline_info.warnings.into_iter().chain(prepared.warnings).unique().collect();

        // Stage 1: the figures that need workers of their own, which are memory, load time and outputs.
        let memory_and_loading = self.measure_memory_and_loading(spec, &candidate, &wanted.budgets(), progress);
        let began = self.resolver.launcher.now();
        let known_before_timing = KnownBeforeTiming {
            comparison_outcome: baseline.outcome_without_running(),
            drift_outcome: if let Some(Drift::Settled(outcome)) = prepared.drift { Some(outcome) } else { None },
            deviation: self.compare_outputs(spec, &baseline, &wanted, progress),
            load_time: memory_and_loading.load_time,
            memory_failure: memory_and_loading.memory_failure,
        };

        // Stage 2: load and inspect the models, which tells what layers the patterns stand for.
        // Under a `rate` the two sides cannot be paired, since a queue settles more slowly than the machine drifts.
        let sides = match baseline.pair() {
            Some(pair) if wanted.needs_pairs(&known_before_timing) && spec.scenario().rate().is_none() => {
                pair.clone().into()
            }
            _ => PerSide::alone(candidate.clone()),
        };
        let mut measurement = self.open(spec, sides, wanted.first_run(&known_before_timing), progress)?;
        measurement.began = began;
        measurement.measured.footprint = memory_and_loading.footprint;
        measurement.measured.load_times = memory_and_loading.load_times;
        let mut cases = plan.expand(&MatchableLayers::of(&measurement.measured.inspection));
        // `accepted` entries count against the side that runs, and the other comparisons have their outcomes already.
        for case in cases.iter_mut().filter(|case| !is_settled(case, &known_before_timing)) {
            case.allow(baseline_info.accepted.as_deref().unwrap_or_default());
        }
        let (selected, filtered_out): (Vec<_>, Vec<_>) =
            cases.into_iter().partition(|case| selection.includes(&case.id));

        // Stage 3: sample until each case has its outcome.
        let outcomes = decide_cases(&mut measurement, spec, &selected, &known_before_timing);

        // Stage 4: take any further runs that say why a case failed.
        let failed = FailedCases::among(&selected, &outcomes);
        let measured = failed.finish_measuring(measurement, self.resolver.launcher.now() - began);
        let extra_comparison =
            self.compare_for_diagnosis(spec, &candidate, &baseline, failed.need_of_a_baseline(&measured), progress);
        if let Some(found) = extra_comparison.baseline_found_late {
            baseline_info = BaselineInfo { warnings: baseline_info.warnings, ..found };
        }
        let comparison =
            Comparison::new(extra_comparison.measured.as_ref().unwrap_or(&measured), &baseline_info, &spec.settings);

        // Stage 5: word the outcomes, and assemble the profile's part of the report.
        baseline_info.warnings.extend(explain::cut_short_warning(&outcomes));
        let with_outcomes = selected.iter().zip(&outcomes);
        let cases = self.report_cases(spec, Some(&measured), &baseline_info, comparison.as_ref(), with_outcomes);
        let profile = (!selected.is_empty()).then(|| report::Profile {
            same_as: matches!(baseline, BaselineState::Unchanged(_)).then(|| baseline_info.label.clone()),
            ..assemble::profile(&measured, spec, &baseline_info, comparison.as_ref(), &cases)
        });
        Ok(Checked { profile, cases, filtered_out: names(&filtered_out) })
    }

    /// Returns `None` unless there is a baseline to run and a case limits `output_error`.
    fn compare_outputs(
        &self,
        spec: &ProfileSpec,
        baseline: &BaselineState,
        wanted: &Wanted,
        progress: &dyn Fn(&str),
    ) -> Option<Result<Deviation, String>> {
        let pair = baseline.pair()?;
        progress("preparing the comparison");
        let compare = || deviation(self.resolver.launcher, pair, spec.settings.timeout);
        wanted.has_limit_on(Metric::OutputError).then(|| compare().map_err(|error| format!("{error:#}")))
    }
}

/// Returns the outcome of each case. It samples only if some case cannot be settled without that.
fn decide_cases(
    measurement: &mut Measurement,
    spec: &ProfileSpec,
    cases: &[PlannedCase],
    known_before_timing: &KnownBeforeTiming,
) -> Vec<Outcome> {
    let settle =
        |case: &PlannedCase| verdict::without_sampling(case.budget()?, &measurement.measured, known_before_timing);
    let settled: Vec<Option<Outcome>> = cases.iter().map(settle).collect();
    let open = cases.iter().zip(&settled).filter(|(_, outcome)| outcome.is_none()).map(|(case, _)| case).collect_vec();
    let budgets: Vec<Budget> = open.iter().filter_map(|case| case.budget()).collect();
    let sampled = match (!open.is_empty()).then(|| verdict::decide(measurement, spec, &budgets)) {
        Some(Err(interruption)) => vec![Outcome::from(interruption); open.len()],
        // A profile without budgets has one case, which checks only that the model runs.
        Some(Ok(_)) if budgets.is_empty() => vec![Outcome::Ran],
        Some(Ok(outcomes)) => outcomes,
        None => Vec::new(),
    };
    let mut sampled = sampled.into_iter();
    settled.into_iter().filter_map(|outcome| outcome.or_else(|| sampled.next())).collect()
}
