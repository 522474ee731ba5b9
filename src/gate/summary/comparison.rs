//! The report's comparison of a model with its baseline.

use super::{middle, pooled};
use crate::gate::Findings;
use crate::measure::{Samples, Side};
use crate::model::Inspection;
use crate::profile::Subject;
use crate::report::{Change, Comparison, Culprit};

const CULPRITS_KEPT: usize = 20;

pub fn change(samples: &Samples, subject: &Subject) -> Option<Change> {
    Some(Change {
        baseline_ns: middle(&pooled(|view| samples.times(Side::Baseline, subject, view, false)))?.round(),
        slowdown: middle(&pooled(|view| samples.ratios(subject, view)))? - 1.0,
        added_ns: middle(&pooled(|view| samples.differences(subject, view)))?.round(),
    })
}

pub fn comparison(findings: &Findings, source: &str) -> Option<Comparison> {
    let (model, baseline) = (&findings.inspection, findings.baseline.as_ref()?);
    let mut comparison = Comparison {
        source: source.to_owned(),
        total: change(&findings.samples, &Subject::Total)?,
        ..Comparison::default()
    };
    if [model, baseline].iter().all(|side| side.structure.without_layers.is_none()) {
        comparison.added_layers = only_in(model, baseline);
        comparison.removed_layers = only_in(baseline, model);
        comparison.ranking = ranking(&findings.samples);
    }
    Some(comparison)
}

fn only_in(one: &Inspection, other: &Inspection) -> Vec<String> {
    one.layers.keys().filter(|name| !other.layers.contains_key(*name)).cloned().collect()
}

/// By self time, so that the guilty layer comes before the containers that hold it.
fn ranking(samples: &Samples) -> Vec<Culprit> {
    let baseline = samples.self_times(Side::Baseline);
    let culprit = |(name, times): (&str, Vec<f32>)| {
        let before = baseline.get(name).into_iter().flatten().chain(std::iter::repeat(&0.0));
        let added: Vec<f64> = times.iter().zip(before).map(|(now, before)| f64::from(now - before)).collect();
        Some(Culprit { name: name.to_owned(), added_ns: middle(&added).filter(|added| *added >= 1.0)?.round() })
    };
    let mut ranking: Vec<Culprit> = samples.self_times(Side::Model).into_iter().filter_map(culprit).collect();
    ranking.sort_by(|a, b| b.added_ns.total_cmp(&a.added_ns));
    ranking.truncate(CULPRITS_KEPT);
    ranking
}
