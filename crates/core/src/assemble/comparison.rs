//! The report's comparison with a baseline.

use super::whole;
use crate::explain::{Comparison, Figure, comparison};
use crate::model::{Metric, Subject};
use crate::prepare::BaselineInfo;
use crate::report::{self, BaselineModel, Case, Change, Interval};
use crate::stats::View;

const CULPRITS_KEPT: usize = 20;
const SAVINGS_KEPT: usize = 10;

pub fn change(comparison: &Comparison, subject: &Subject) -> Option<Change> {
    let difference = comparison.of(subject)?;
    Some(Change {
        baseline_ns: whole(difference.baseline),
        slowdown: difference.slowdown.0,
        added_ns: whole(difference.added),
    })
}

/// `None` unless pairs were timed. `cases` are the profile's, decided at `confidence`.
pub fn compare(
    comparison: &Comparison,
    about: &BaselineInfo,
    cases: &[Case],
    confidence: f64,
) -> Option<report::Comparison> {
    let Comparison { measured, baseline_counts, changes } = comparison;
    let total = change(comparison, &Subject::Total)?;
    let mut processes = measured.samples.pairs(&Subject::Total, View::AtMost);
    processes.retain(|process| process.calls >= measured.samples.basis.least_calls);
    let of_total = |metric: Metric| {
        let is_it =
            |case: &&Case| case.subject == Some(Subject::Total) && case.metric.as_deref() == Some(metric.label());
        cases.iter().find(is_it).filter(|case| case.estimate.is_some())
    };
    let count = |metric| baseline_counts.value(&Subject::Total, metric).ok();
    let culprits = changes.culprits(&Subject::Total, Figure::Time);
    let (slower, faster) = culprits.split_at(culprits.partition_point(|culprit| culprit.added > 0.0));
    let kept = slower.iter().take(CULPRITS_KEPT).chain(&faster[faster.len().saturating_sub(SAVINGS_KEPT)..]);
    let kept: Vec<report::Culprit> = kept.map(|culprit| culprit.for_the_report()).collect();
    let names = |layers: &[&str]| layers.iter().map(|name| (*name).to_owned()).collect();
    Some(report::Comparison {
        source: about.label.clone(),
        differences: comparison::differences(measured, about),
        interval: of_total(Metric::Slowdown).map(|case| Interval { confidence, lower: case.lower, upper: case.upper }),
        output_error: of_total(Metric::OutputError).and_then(|case| case.estimate),
        baseline_model: measured.baseline().map(|baseline| BaselineModel {
            format: baseline.structure.format.clone(),
            macs: count(Metric::Macs),
            params: count(Metric::Params),
            memory_bytes: count(Metric::Memory),
        }),
        pairs: Some(processes.iter().map(|it| it.ratios.len()).sum::<usize>() * measured.samples.pairs_in_a_block()),
        processes: Some(processes.len()),
        sliced: measured.samples.any_sliced(),
        is_mean: measured.samples.basis.is_stream,
        rarest_stall: measured.samples.rarest_stall(),
        added_layers: names(&changes.added_layers),
        removed_layers: names(&changes.removed_layers),
        ranking: changes.ranking().take(CULPRITS_KEPT).map(|culprit| culprit.for_the_report()).collect(),
        unassigned_ns: changes.has_layers().then(|| total.added_ns - kept.iter().map(|it| it.added_ns).sum::<f64>()),
        changes: kept,
        total,
    })
}
