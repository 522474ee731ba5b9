//! The report's layers.

use std::collections::HashMap;

use statrs::statistics::{Data, OrderStatistics};

use super::{comparison, latency, middle, pooled};
use crate::gate::{Findings, counted};
use crate::measure::Side;
use crate::model::{Inspection, LayerTree, lineage};
use crate::profile::{Metric, Profile, Subject};
use crate::report::Layer;

pub fn layers(findings: &Findings, profile: &Profile) -> Vec<Layer> {
    let (inspection, samples) = (&findings.inspection, &findings.samples);
    let self_times = samples.self_times(Side::Model);
    let output_shapes = output_shapes(inspection);
    // A model with state may call a layer in some runs only.
    let mut tree = LayerTree::default();
    inspection
        .layers
        .keys()
        .map(String::as_str)
        .chain(self_times.keys().copied())
        .for_each(|name| _ = tree.insert(name));

    let layer = |name: &str| {
        let subject = Subject::Layer(name.to_owned());
        let times = pooled(|view| samples.times(Side::Model, &subject, view, false));
        let mut sorted = Data::new(times.clone());
        let count = |metric| counted::value(findings, profile, &subject, metric).ok();
        let compared = findings.baseline.as_ref().is_some_and(|baseline| baseline.layers.contains_key(name));
        Layer {
            name: name.to_owned(),
            r#type: inspection.structure.declared.get(name).cloned().unwrap_or_default(),
            calls: inspection.layers.get(name).copied().unwrap_or(0),
            self_ns: self_times
                .get(name)
                .and_then(|times| middle(&times.iter().copied().map(f64::from).collect::<Vec<_>>()))
                .map(f64::round),
            deciles_ns: (1..10)
                .filter(|_| !times.is_empty())
                .map(|tenth| sorted.quantile(f64::from(tenth) / 10.0).round())
                .collect(),
            latency_ns: latency(times),
            share: middle(&pooled(|view| samples.shares(&subject, view))),
            macs: count(Metric::Macs),
            params: count(Metric::Params),
            output_shape: output_shapes.get(name).map(|shape| shape.to_vec()),
            change: compared.then(|| comparison::change(samples, &subject)).flatten(),
        }
    };
    tree.depth_first().into_iter().skip(1).map(layer).collect()
}

fn output_shapes(inspection: &Inspection) -> HashMap<&str, &[i64]> {
    let mut shapes = HashMap::new();
    for call in inspection.calls.iter().filter(|call| call.depth == 0) {
        let output = inspection.operators[call.operator].outputs.first().and_then(|output| output.shape());
        if let (Some(shape), Some((layer, _))) = (output, inspection.layers.get_index(call.layer)) {
            shapes.extend(lineage(layer).map(|name| (name, shape)));
        }
    }
    shapes
}
