//! The report's layers.

use std::collections::HashMap;

use statrs::statistics::{Data, OrderStatistics};

use super::{change, latency, whole};
use crate::measure::{Measured, Series};
use crate::model::{Inspection, lineage};
use crate::profile::{Metric, Subject};
use crate::report::Layer;

pub fn layers(measured: &Measured) -> Vec<Layer> {
    let inspection = &measured.inspection;
    let self_times = measured.samples.self_times();
    let output_shapes = output_shapes(inspection);
    let layer = |name: &str| {
        let subject = Subject::Layer(name.to_owned());
        let times = measured.times(&subject);
        let mut sorted = Data::new(times.pooled());
        let count = |metric| measured.counts.value(&subject, metric).ok();
        Layer {
            name: name.to_owned(),
            r#type: inspection.structure.declared.get(name).cloned().unwrap_or_default(),
            calls: inspection.layers.get(name).copied().unwrap_or(0),
            self_ns: Series::of_one_process(self_times.get(name).into_iter().flatten().copied()).median().map(whole),
            deciles_ns: (1..10)
                .filter(|_| !times.is_empty())
                .map(|tenth| sorted.quantile(f64::from(tenth) / 10.0).round())
                .collect(),
            latency_ns: latency(&times),
            share: measured.share(&subject).map(|share| share.0),
            macs: count(Metric::Macs),
            params: count(Metric::Params),
            output_shape: output_shapes.get(name).map(|shape| shape.to_vec()),
            change: change(measured, &subject),
        }
    };
    measured.layers().depth_first().into_iter().skip(1).map(layer).collect()
}

fn output_shapes(inspection: &Inspection) -> HashMap<&str, &[i64]> {
    let mut shapes = HashMap::new();
    for (layer, operator) in inspection.outermost_calls() {
        if let Some(shape) = operator.outputs.first().and_then(|output| output.shape()) {
            shapes.extend(lineage(layer).map(|name| (name, shape)));
        }
    }
    shapes
}
