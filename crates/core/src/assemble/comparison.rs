//! Makes the part of a profile's report that compares the candidate with its baseline: how much slower it is, on how
//! many pairs of runs that rests, and which layers added or saved the time. `explain::Comparison` has worked that out.

use super::times::rounded_ns;
use crate::explain::{Comparison, Culprit, RankBy, differences};
use crate::model::{Metric, Subject};
use crate::prepare::BaselineInfo;
use crate::report::{self, BaselineModel, Case, Change, Interval};
use crate::stats::DisturbedRunView;

/// The report lists at most this many of the layers that became slower, and of those that became faster.
const MAX_SLOWER_LAYERS: usize = 20;
const MAX_FASTER_LAYERS: usize = 10;

/// Returns how the time of `subject` changed, or `None` unless both sides timed it.
pub fn change(comparison: &Comparison, subject: &Subject) -> Option<Change> {
    let change = comparison.time_change(subject)?;
    Some(Change {
        baseline_ns: rounded_ns(change.baseline),
        slowdown: change.slowdown.0,
        added_ns: rounded_ns(change.added),
    })
}

/// Makes the report's comparison, or returns `None` unless pairs of runs were timed. `cases` are the profile's, which
/// were decided at `confidence`.
pub fn with_baseline(
    comparison: &Comparison,
    baseline_info: &BaselineInfo,
    cases: &[Case],
    confidence: f64,
) -> Option<report::Comparison> {
    let Comparison { measured, baseline_counts, changes } = comparison;
    let samples = &measured.samples;
    let total = change(comparison, &Subject::Total)?;
    let mut processes = samples.pairs(&Subject::Total, DisturbedRunView::AtMost);
    processes.retain(|process| process.calls >= samples.basis.least_calls);
    let blocks_of_pairs: usize = processes.iter().map(|process| process.ratios.len()).sum();
    let slowdown_case = [Metric::Slowdown, Metric::Drift].into_iter().find_map(|it| measured_case_of_total(cases, it));
    let baseline_count = |metric| baseline_counts.value(&Subject::Total, metric).ok();
    let culprits = largest_changes(comparison);
    let added_by_culprits: f64 = culprits.iter().map(|culprit| culprit.added_ns).sum();
    let owned = |layers: &[&str]| layers.iter().map(|name| (*name).to_owned()).collect();
    Some(report::Comparison {
        source: baseline_info.label.clone(),
        differences: differences(measured, baseline_info),
        interval: slowdown_case.map(|case| Interval { confidence, lower: case.lower, upper: case.upper }),
        output_error: measured_case_of_total(cases, Metric::OutputError).and_then(|case| case.estimate),
        baseline_model: measured.baseline().map(|baseline| BaselineModel {
            format: baseline.structure.format.clone(),
            macs: baseline_count(Metric::Macs),
            params: baseline_count(Metric::Params),
            memory_bytes: baseline_count(Metric::Memory),
        }),
        pairs: Some(blocks_of_pairs * samples.pairs_in_a_block()),
        processes: Some(processes.len()),
        sliced: samples.any_sliced(),
        is_mean: samples.basis.is_stream,
        rarest_stall: samples.rarest_stall(),
        added_layers: owned(&changes.added_layers),
        removed_layers: owned(&changes.removed_layers),
        ranking: changes.slower_layers().take(MAX_SLOWER_LAYERS).map(|culprit| culprit.to_report()).collect(),
        unassigned_ns: changes.has_layers().then_some(total.added_ns - added_by_culprits),
        changes: culprits,
        total,
    })
}

/// Finds the case that holds the whole model to `metric`, provided that it has a figure.
fn measured_case_of_total(cases: &[Case], metric: Metric) -> Option<&Case> {
    let is_wanted =
        |case: &&Case| case.subject == Some(Subject::Total) && case.metric.as_deref() == Some(metric.label());
    cases.iter().find(is_wanted).filter(|case| case.estimate.is_some())
}

/// Returns the layers that added the most time, followed by those that saved the most.
fn largest_changes(comparison: &Comparison) -> Vec<report::Culprit> {
    let culprits = comparison.changes.culprits(&Subject::Total, RankBy::Time);
    let (slower, faster) = culprits.split_at(culprits.partition_point(|culprit| culprit.added > 0.0));
    let largest_savings = &faster[faster.len().saturating_sub(MAX_FASTER_LAYERS)..];
    slower.iter().take(MAX_SLOWER_LAYERS).chain(largest_savings).map(Culprit::to_report).collect()
}
