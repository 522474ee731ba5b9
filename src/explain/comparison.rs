//! Where a model's time differs from its baseline's.

use crate::baseline::About;
use crate::measure::{Measured, Samples, Series};
use crate::model::Inspection;
use crate::profile::Subject;
use crate::quantity::{Fraction, Nanos};

/// Medians, of the baseline's runs and of the pairs.
pub struct Difference {
    pub baseline: Nanos,
    pub slowdown: Fraction,
    pub added: Nanos,
}

#[derive(Default)]
pub struct LayerDifferences<'a> {
    pub added: Vec<&'a str>,
    pub removed: Vec<&'a str>,
    /// The layers that take longer, worst first, each with the time that it adds.
    pub culprits: Vec<(&'a str, Nanos)>,
}

pub fn against_baseline(measured: &Measured, subject: &Subject) -> Option<Difference> {
    measured.baseline().filter(|baseline| crate::judge::has(baseline, subject))?;
    let (baseline, ratio, added) = measured.samples.compare(subject)?;
    Some(Difference { baseline, slowdown: ratio.increase(), added })
}

/// In what the two sides were given. A model's own inputs show only once it has loaded.
pub fn differences(measured: &Measured, about: &About) -> Vec<String> {
    let inputs =
        measured.baseline().and_then(|baseline| baseline.inputs.as_ref()).zip(measured.inspection.inputs.as_ref());
    let is_explained = about.differences.iter().any(|it| it.starts_with("inputs:") || it.starts_with("dtype:"));
    let inputs =
        inputs.filter(|(then, now)| then != now && !is_explained).map(|(then, now)| format!("inputs: {then} → {now}"));
    inputs.into_iter().chain(about.differences.iter().cloned()).collect()
}

/// Empty unless both sides have layers.
pub fn of_layers(measured: &Measured) -> LayerDifferences<'_> {
    let model = &measured.inspection;
    match measured.baseline() {
        Some(baseline) if [model, baseline].iter().all(|side| side.structure.without_layers.is_none()) => {
            LayerDifferences {
                added: only_in(model, baseline),
                removed: only_in(baseline, model),
                culprits: culprits(&measured.samples),
            }
        }
        _ => LayerDifferences::default(),
    }
}

fn only_in<'a>(one: &'a Inspection, other: &Inspection) -> Vec<&'a str> {
    one.layer_names().into_iter().filter(|name| !other.layers.contains_key(*name)).collect()
}

/// By self time, so that the guilty layer comes before the containers that hold it.
fn culprits(samples: &Samples) -> Vec<(&str, Nanos)> {
    let ([model, baseline], as_whole) = (samples.paired_self_times(), samples.whole_over_paired());
    let mut culprits = Vec::new();
    for (name, times) in model {
        let before = baseline.get(name).into_iter().flatten().chain(std::iter::repeat(&Nanos::ZERO));
        let added = Series::of_one_process(times.iter().zip(before).map(|(now, before)| *now - *before)).median();
        culprits.extend(added.filter(|added| *added >= Nanos(1.0)).map(|added| (name, added * as_whole)));
    }
    culprits.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    culprits
}
