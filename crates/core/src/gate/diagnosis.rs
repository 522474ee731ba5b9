//! Takes the further runs that say why a case failed. No verdict rests on them.
//!
//! Sampling stops as soon as the cases are decided, which may be before any run has shown the layer that is to blame.

use std::time::Duration;

use super::baseline_state::BaselineState;
use super::context::Gate;
use crate::explain::SlowRuns;
use crate::launcher::WorkerSpec;
use crate::model::{Metric, Sides};
use crate::plan::{Budget, PlannedCase};
use crate::prepare::{BaselineInfo, ResolvedBaseline};
use crate::profile::ProfileSpec;
use crate::report::Verdict;
use crate::samples::Measured;
use crate::sampling::{FirstRun, Measurement};
use crate::verdict;
use crate::verdict::Outcome;

/// A failed tail is explained from at least this many slow runs that timed the layers, if they can be found.
const SLOW_RUNS_WANTED: usize = 3;
/// The search for slow runs takes as long as the verdicts did, up to this.
const LONGEST_SEARCH: Duration = Duration::from_secs(10);
const ROUNDS_OF_A_SEARCH: u32 = 4;
/// One stall fails every layer around it, and following each tail takes a pass over all the runs.
const TAILS_FOLLOWED: usize = 8;

/// The budgets that failed, with their outcomes.
pub struct FailedCases<'a>(Vec<(Budget<'a>, &'a Outcome)>);

/// What a baseline would be run for, to say which layers added to a failed absolute limit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum BaselineNeed {
    Counts,
    Times,
}

/// A comparison that was made only to explain a failure.
#[derive(Default)]
pub struct ExtraComparison {
    /// Without it, a failure ranks the layers by their size.
    pub measured: Option<Measured>,
    /// This describes the baseline, if none had been looked for until now.
    pub baseline_found_late: Option<BaselineInfo>,
}

impl<'a> FailedCases<'a> {
    pub fn among(cases: &'a [PlannedCase], outcomes: &'a [Outcome]) -> Self {
        let failed = cases.iter().zip(outcomes).filter(|(_, outcome)| outcome.verdict() == Verdict::Fail);
        Self(failed.filter_map(|(case, outcome)| Some((case.budget()?, outcome))).collect())
    }

    /// Looks for the layers behind slow runs and stalls, and then ends the workers. The verdicts took `spent`.
    pub fn finish_measuring(&self, mut measurement: Measurement, spent: Duration) -> Measured {
        if measurement.measured.samples.drive.times_parts() {
            self.look_for_slow_runs(&mut measurement, spent);
        }
        self.look_for_stalls(&mut measurement);
        measurement.end()
    }

    /// Few runs time the layers for a budget on the total, and they may all have missed its tail.
    fn look_for_slow_runs(&self, measurement: &mut Measurement, spent: Duration) {
        let tails = self.0.iter().filter_map(|(budget, outcome)| match outcome {
            Outcome::Timed { judgement, .. } => Some((budget.subject, judgement.tail(*budget, &measurement.measured)?)),
            _ => None,
        });
        let tails: Vec<_> = tails.take(TAILS_FOLLOWED).collect();
        let runs = measurement.measured.samples.plain_runs().count();
        let deadline = spent.min(LONGEST_SEARCH) / ROUNDS_OF_A_SEARCH;
        for _ in 0..ROUNDS_OF_A_SEARCH {
            let lacks_some = tails
                .iter()
                .filter_map(|(subject, tail)| SlowRuns::of(&measurement.measured, subject, *tail))
                .any(|found| found.slow < SLOW_RUNS_WANTED);
            // If the search fails, the message says how few slow runs there were.
            if !lacks_some || measurement.time_layers(runs, deadline).is_err() {
                return;
            }
        }
    }

    /// Likewise, the few pairs that timed the layers may all have missed the stalls behind a slowdown.
    fn look_for_stalls(&self, measurement: &mut Measurement) {
        let is_slower = self.0.iter().any(|(budget, _)| budget.metric.is_paired());
        if is_slower && measurement.measured.samples.basis.is_stream {
            // Without these runs, the message says that no layer stands out.
            let _ = measurement.pair_layers(LONGEST_SEARCH);
        }
    }

    /// Returns `None` if the baseline has run already, or could not say which layers added to any failed budget.
    pub fn need_of_a_baseline(&self, measured: &Measured) -> Option<BaselineNeed> {
        if measured.baseline.is_some() || !measured.inspection.structure.capabilities.layers.are_timed() {
            return None;
        }
        let need = |(budget, outcome): &(Budget, &Outcome)| match outcome {
            Outcome::Timed { judgement, .. } => {
                let is_of_the_usual_run =
                    !budget.metric.is_startup_time() && judgement.tail(*budget, measured).is_none();
                (is_of_the_usual_run && measured.samples.drive.times_parts()).then_some(BaselineNeed::Times)
            }
            _ => matches!(budget.metric, Metric::Macs | Metric::Flops | Metric::Params).then_some(BaselineNeed::Counts),
        };
        self.0.iter().filter_map(need).max()
    }
}

impl Gate<'_> {
    /// Runs the candidate beside its baseline for a moment, if a failure needs that and there is a baseline to be had.
    pub(super) fn compare_for_diagnosis(
        &self,
        spec: &ProfileSpec,
        candidate: &WorkerSpec,
        baseline: &BaselineState,
        need: Option<BaselineNeed>,
        progress: &dyn Fn(&str),
    ) -> ExtraComparison {
        let Some(need) = need else { return ExtraComparison::default() };
        let (pair, baseline_found_late) = match baseline {
            BaselineState::NotSought => self.baseline_that_needs_no_build(spec, candidate).unzip(),
            _ => (baseline.pair().cloned(), None),
        };
        ExtraComparison {
            measured: pair.and_then(|pair| self.compare_briefly(spec, pair, need, progress)),
            baseline_found_late,
        }
    }

    /// The machine's lock is held by now, so this looks for a baseline only where the model is a plain file.
    fn baseline_that_needs_no_build(
        &self,
        spec: &ProfileSpec,
        candidate: &WorkerSpec,
    ) -> Option<(Sides<WorkerSpec>, BaselineInfo)> {
        let is_a_plain_file =
            spec.model().file().is_some() && self.resolver.recipes(spec).is_ok_and(|recipes| recipes.is_empty());
        match self.resolver.baseline(spec, candidate, self.baseline_of(spec).filter(|_| is_a_plain_file)?) {
            Ok(ResolvedBaseline::Pair(pair, info)) => Some((*pair, info)),
            _ => None,
        }
    }

    fn compare_briefly(
        &self,
        spec: &ProfileSpec,
        pair: Sides<WorkerSpec>,
        need: BaselineNeed,
        progress: &dyn Fn(&str),
    ) -> Option<Measured> {
        let mut measurement = self.open(spec, pair.into(), FirstRun::Untimed, progress).ok()?;
        measurement.measured.baseline()?;
        if need == BaselineNeed::Times {
            verdict::survey_pairs(&mut measurement, spec).ok()?;
        }
        Some(measurement.end())
    }
}
