//! Inspects one side on each of its different inputs, and keeps the run that does most work.
//!
//! Under a `mix`, counts such as MACs differ from input to input. Their budgets hold for the costliest one.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::launch::Ready;
use crate::count::Counts;
use crate::launcher::WorkerSpec;
use crate::model::{Compilation, Inspection, Metric, Subject};
use crate::profile::Settings;

/// What the inspections of one side have shown.
pub struct Inspected {
    /// The inspection of the costliest variant, with the layers, the warnings and the peak memory of them all.
    pub costliest: Inspection,
    /// The index of that variant.
    pub variant: usize,
    /// The items in a run, for each variant.
    pub items: Vec<u64>,
}

/// Ranks a run by its MACs and then its memory. A run that cannot be counted ranks highest, so that it is never passed
/// over for one that can.
fn cost(inspection: &Inspection, settings: &Settings) -> (u64, Option<u64>) {
    (Counts::new(inspection, settings).value(&Subject::Total, Metric::Macs).unwrap_or(u64::MAX), inspection.peak_bytes)
}

/// Adds to `kept` what only `other` has shown.
fn merge(mut kept: Inspection, other: Inspection) -> Inspection {
    kept.peak_bytes = kept.peak_bytes.max(other.peak_bytes);
    // A worker's events add up over its inputs, so the longer list has them all.
    kept.compilation = kept.compilation.into_iter().chain(other.compilation).max_by_key(Compilation::event_count);
    kept.structure.warnings = kept.structure.warnings.into_iter().chain(other.structure.warnings).unique().collect();
    for (name, calls) in other.layers {
        if !kept.layers.contains_key(&name) {
            kept.in_other_runs_only.push(name.clone());
            kept.layers.insert(name, calls);
        }
    }
    kept
}

/// Inspects each variant, except those that must do the same work as an earlier one.
pub fn inspect(ready: &mut Ready, side: &WorkerSpec, settings: &Settings) -> Result<Inspected> {
    let mut best: Option<(Inspection, usize)> = None;
    // For each variant so far, this has its items and whether its values may choose a branch.
    let mut seen: Vec<(u64, bool)> = Vec::new();
    let mut last = 0;
    for (index, variant) in side.setup.variants().iter().enumerate() {
        if let Some(&(items, false)) = ready.loaded.first_with_same_shapes.get(index).and_then(|first| seen.get(*first))
        {
            seen.push((items, false));
            continue;
        }
        last = index;
        let inspection = ready.worker.inspect(index).map_err(|error| variant.explain(error))?;
        seen.push((inspection.items_per_run.unwrap_or(1), inspection.may_branch));
        best = Some(match best {
            Some((kept, at)) if cost(&kept, settings) > cost(&inspection, settings) => (merge(kept, inspection), at),
            Some((other, _)) => (merge(inspection, other), index),
            None => (inspection, index),
        });
    }
    let (costliest, variant) = best.context("it has no inputs")?;
    // A back end may describe the operators of later runs by the inspection that it made last.
    if variant != last {
        ready.worker.inspect(variant)?;
    }
    Ok(Inspected { costliest, variant, items: seen.into_iter().map(|(items, _)| items).collect() })
}

#[test]
fn a_layer_that_only_a_cheaper_input_runs_has_no_count() {
    let with = |layer: &str| Inspection {
        layers: [(String::new(), 1), (layer.to_owned(), 1)].into(),
        ..Inspection::default()
    };
    let counts = Counts::new(&merge(with("long"), with("short")), &Settings::default());
    let macs = |layer: &str| counts.value(&Subject::Layer(layer.to_owned()), Metric::Macs);
    assert_eq!([macs("long"), macs("short")], [Ok(0), Err(crate::count::Uncounted::DidNotRun)]);
}
