//! The report's layers.

use std::collections::HashMap;

use statrs::statistics::{Data, OrderStatistics};

use super::comparison::change;
use super::{latency, whole};
use crate::explain::Comparison;
use crate::model::{Inspection, Metric, Subject, lineage};
use crate::quantity::Nanos;
use crate::report::Layer;
use crate::samples::{CountedRuns, Measured};

pub fn layers(
    measured: &Measured,
    self_times: &HashMap<&str, Nanos>,
    counted_runs: Option<&CountedRuns>,
    comparison: Option<&Comparison>,
) -> Vec<Layer> {
    let inspection = &measured.inspection;
    let (output_shapes, sources) = (output_shapes(inspection), inspection.layer_sources());
    let layer = |name: &str| {
        let subject = Subject::Layer(name.to_owned());
        let times = measured.times(&subject);
        let mut sorted = Data::new(times.pooled());
        let count = |metric| measured.counts.value(&subject, metric).ok();
        Layer {
            name: name.to_owned(),
            r#type: inspection.type_of(name).to_owned(),
            source: sources.get(name).map(ToString::to_string),
            baseline_name: comparison.and_then(|it| it.old_name(name)).map(str::to_owned),
            fused_with: inspection.fused_layers.get(name).into_iter().flatten().cloned().collect(),
            calls: inspection.layers.get(name).copied().unwrap_or(0),
            self_ns: self_times.get(name).copied().map(whole),
            deciles_ns: (1..10)
                .filter(|_| !times.is_empty())
                .map(|tenth| sorted.quantile(f64::from(tenth) / 10.0).round())
                .collect(),
            latency_ns: latency(&times),
            counted_run_ns: counted_runs.and_then(|runs| runs.layer_times(&subject).median()).map(whole),
            share: measured.share(&subject).map(|share| share.0),
            macs: count(Metric::Macs),
            params: count(Metric::Params),
            output_shape: output_shapes.get(name).map(|shape| shape.to_vec()),
            change: comparison.and_then(|it| change(it, &subject)),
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
