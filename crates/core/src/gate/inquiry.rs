//! The further runs that say why a case failed. No verdict rests on them.

use std::time::Duration;

use super::Gate;
use crate::explain::SlowRuns;
use crate::measure::{FirstRun, Measured, Measurement, WorkerSpec};
use crate::model::Metric;
use crate::plan::{Budget, PlannedCase};
use crate::prepare::{BaselineInfo, ResolvedBaseline};
use crate::profile::ProfileSpec;
use crate::report::Verdict;
use crate::verdict::{self, Outcome};

const SLOW_RUNS_WANTED: usize = 3;
/// The search for them takes as long as the verdicts did, up to this.
const LONGEST_SEARCH: Duration = Duration::from_secs(10);
/// One stall fails every container around it, and each takes a pass over all the runs.
const TAILS_FOLLOWED: usize = 8;
const ROUNDS_OF_A_SEARCH: u32 = 4;

pub fn failed<'a>(cases: &'a [PlannedCase], outcomes: &'a [Outcome]) -> Vec<(Budget<'a>, &'a Outcome)> {
    let failed = cases.iter().zip(outcomes).filter(|(_, outcome)| outcome.verdict() == Verdict::Fail);
    failed.filter_map(|(case, outcome)| Some((case.budget()?, outcome))).collect()
}

/// Few runs time the layers for a budget on the total, and they may all have missed its tail.
pub fn look_for_slow_runs(measurement: &mut Measurement, failed: &[(Budget, &Outcome)], spent: Duration) {
    let tails = failed.iter().filter_map(|(budget, outcome)| match outcome {
        Outcome::Timed { judgement, .. } => Some((budget.subject, judgement.tail(*budget, &measurement.measured)?)),
        _ => None,
    });
    // Under load, no run that times the layers is like the slow ones.
    let tails: Vec<_> = tails.filter(|_| measurement.measured.samples.load.is_none()).take(TAILS_FOLLOWED).collect();
    let (runs, deadline) =
        (measurement.measured.samples.plain_runs().count(), spent.min(LONGEST_SEARCH) / ROUNDS_OF_A_SEARCH);
    for _ in 0..ROUNDS_OF_A_SEARCH {
        let lacks_some = tails
            .iter()
            .filter_map(|(subject, tail)| SlowRuns::of(&measurement.measured, subject, *tail))
            .any(|it| it.slow < SLOW_RUNS_WANTED);
        // The message says how few there were.
        if !lacks_some || measurement.probe_layers(runs, deadline).is_err() {
            return;
        }
    }
}

/// The same for a slowdown that comes from stalls.
pub fn look_for_stalls(measurement: &mut Measurement, failed: &[(Budget, &Outcome)]) {
    if measurement.measured.samples.basis.is_stream && failed.iter().any(|(it, _)| it.metric == Metric::Slowdown) {
        // Without these runs, the message says that no layer stands out.
        let _ = measurement.pair_layers(LONGEST_SEARCH);
    }
}

/// Whether a baseline could say which layers added to a failed budget, and if so whether that takes timing.
pub fn needs_a_baseline(failed: &[(Budget, &Outcome)], measured: &Measured) -> Option<bool> {
    let is_ranked = |(budget, outcome): &&(Budget, &Outcome)| match outcome {
        Outcome::Timed { judgement, .. } => {
            !budget.metric.is_of_a_start()
                && measured.samples.load.is_none()
                && judgement.tail(*budget, measured).is_none()
        }
        _ => matches!(budget.metric, Metric::Macs | Metric::Flops | Metric::Params),
    };
    let lacks_it = measured.baseline.is_none() && measured.inspection.structure.capabilities.layers.are_timed();
    failed.iter().filter(|_| lacks_it).filter(is_ranked).map(|(budget, _)| budget.metric.is_timed()).max()
}

impl Gate<'_> {
    /// The baseline that no selected case needed, if it can be had without building anything under the machine's lock.
    pub(super) fn spare_baseline(
        &self,
        spec: &ProfileSpec,
        model: &WorkerSpec,
    ) -> Option<(Box<[WorkerSpec; 2]>, BaselineInfo)> {
        let is_a_plain_file =
            spec.model().file().is_some() && self.resolver.recipes(spec).is_ok_and(|it| it.is_empty());
        match self.resolver.baseline(spec, model, self.baseline_of(spec).filter(|_| is_a_plain_file)?) {
            Ok(ResolvedBaseline::Pair(pair, about)) => Some((Box::new([pair.candidate, pair.baseline]), about)),
            _ => None,
        }
    }

    /// Without it, a failure ranks the layers by their size.
    pub(super) fn compare_briefly(
        &self,
        spec: &ProfileSpec,
        pair: &[WorkerSpec; 2],
        timed: bool,
        progress: &dyn Fn(&str),
    ) -> Option<Measured> {
        let mut measurement = self.open(spec, pair, FirstRun::Untimed, progress).ok()?;
        measurement.measured.baseline()?;
        timed.then(|| verdict::survey_pairs(&mut measurement, spec)).transpose().ok()?;
        Some(measurement.end())
    }
}
