//! Checks one profile, which is a model with its inputs and budgets. It measures the model, reaches a verdict on each
//! budget's test case, explains the failures and makes the profile's part of the report.
//!
//! `Gate::measure` lists those stages. It runs in the controller, the process that `cargo test` starts, and has worker
//! processes run the models. The [`Gate`] holds what all the profiles of a file share.

use anyhow::Result;
use itertools::Itertools;

use super::baseline_state::BaselineState;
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

    /// Says whether the first run is timed, and whether a verdict rests on it.
    fn first_run(&self, baseline: &BaselineState) -> FirstRun {
        let needs_timing = |case: &&PlannedCase| {
            case.is_timed() && !(case.needs_baseline() && baseline.outcome_without_running().is_some())
        };
        if self.has_limit_on(Metric::FirstRun) {
            FirstRun::Judged
        } else if self.0.iter().any(needs_timing) {
            FirstRun::Timed
        } else {
            FirstRun::Untimed
        }
    }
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
            deviation: self.compare_outputs(spec, &baseline, &wanted, progress),
            load_time: memory_and_loading.load_time,
            memory_failure: memory_and_loading.memory_failure,
        };

        // Stage 2: load and inspect the models, which tells what layers the patterns stand for.
        // Under a `rate` the two sides cannot be paired, since a queue settles more slowly than the machine drifts.
        let sides = match baseline.pair() {
            Some(pair) if wanted.has_limit_on(Metric::Slowdown) && spec.scenario().rate().is_none() => {
                pair.clone().into()
            }
            _ => PerSide::alone(candidate.clone()),
        };
        let mut measurement = self.open(spec, sides, wanted.first_run(&baseline), progress)?;
        measurement.began = began;
        measurement.measured.footprint = memory_and_loading.footprint;
        measurement.measured.load_times = memory_and_loading.load_times;
        let cases = plan.expand(&MatchableLayers::of(&measurement.measured.inspection));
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
            same_as: matches!(baseline, BaselineState::Unchanged).then(|| baseline_info.label.clone()),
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
