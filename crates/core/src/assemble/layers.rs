//! Makes the report's entry for each layer of a model, with its times, its counts and how it changed since the
//! baseline. The tables and the page's tree of layers are drawn from these.

use std::collections::HashMap;

use statrs::statistics::{Data, OrderStatistics};

use super::comparison::change;
use super::times::{latency, rounded_ns};
use crate::explain::Comparison;
use crate::model::{Inspection, Metric, Subject, lineage};
use crate::quantity::Nanos;
use crate::report::Layer;
use crate::samples::{CountedRuns, Measured, Series};

/// Returns an entry for every layer but the root, with each parent before its children. `self_times` has each layer's
/// time without its children's.
pub fn layers(
    measured: &Measured,
    self_times: &HashMap<&str, Nanos>,
    counted_runs: Option<&CountedRuns>,
    comparison: Option<&Comparison>,
) -> Vec<Layer> {
    let inspection = &measured.inspection;
    let output_shapes = output_shapes(inspection);
    let sources = inspection.layer_sources();
    let entry = |name: &str| {
        let subject = Subject::Layer(name.to_owned());
        let times = measured.times(&subject);
        let count = |metric| measured.counts.value(&subject, metric).ok();
        Layer {
            name: name.to_owned(),
            r#type: inspection.type_of(name).to_owned(),
            source: sources.get(name).map(ToString::to_string),
            baseline_name: comparison.and_then(|comparison| comparison.name_in_baseline(name)).map(str::to_owned),
            fused_with: inspection.fused_layers.get(name).into_iter().flatten().cloned().collect(),
            calls: inspection.layers.get(name).copied().unwrap_or(0),
            self_ns: self_times.get(name).copied().map(rounded_ns),
            deciles_ns: deciles(&times),
            latency_ns: latency(&times),
            counted_run_ns: counted_runs.and_then(|runs| runs.layer_times(&subject).median()).map(rounded_ns),
            share: measured.share(&subject).map(|share| share.0),
            macs: count(Metric::Macs),
            params: count(Metric::Params),
            output_shape: output_shapes.get(name).map(|shape| shape.to_vec()),
            change: comparison.and_then(|comparison| change(comparison, &subject)),
        }
    };
    measured.layers().depth_first().into_iter().skip(1).map(entry).collect()
}

/// Returns the nine percentiles from the 10th to the 90th, or nothing if there are no times.
fn deciles(times: &Series<Nanos>) -> Vec<f64> {
    if times.is_empty() {
        return Vec::new();
    }
    let mut times = Data::new(times.pooled());
    (1..10).map(|tenth| times.quantile(f64::from(tenth) / 10.0).round()).collect()
}

/// Takes each layer's output shape to be that of the last operator that ran within it and returned a tensor.
fn output_shapes(inspection: &Inspection) -> HashMap<&str, &[i64]> {
    let mut shapes = HashMap::new();
    for (layer, operator) in inspection.outermost_calls() {
        if let Some(shape) = operator.outputs.first().and_then(|output| output.shape()) {
            shapes.extend(lineage(layer).map(|name| (name, shape)));
        }
    }
    shapes
}
