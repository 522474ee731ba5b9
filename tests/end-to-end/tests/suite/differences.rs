//! How a model's outputs and layers here differ from what PyTorch recorded of it.

use std::collections::HashMap;
use std::path::Path;

use latency_budget::report::Profile;
use latency_budget::tch::{Kind, Tensor};
use latency_budget::unstable::{InProcess, Instrumentation};
use serde_json::Value;

use crate::support::{Finished, run};

fn tensor_difference(ours: &Tensor, theirs: &Tensor) -> Option<String> {
    let [our_type, their_type] = [ours, theirs].map(|tensor| (tensor.kind(), tensor.size()));
    if our_type != their_type {
        return Some(format!("is {our_type:?}, not {their_type:?}"));
    }
    let [ours, theirs] = [ours, theirs].map(|tensor| tensor.to_kind(Kind::Double));
    let size = |tensor: &Tensor| if tensor.numel() == 0 { 0.0 } else { tensor.abs().max().double_value(&[]) };
    let error = size(&(ours - &theirs));
    let is_close = error <= 1e-4 * size(&theirs);
    (!is_close).then(|| format!("is off by {error}"))
}

/// tch's own reader fails on a file that has an input of a type which it lacks.
fn recorded_outputs(file: &Path) -> HashMap<String, Tensor> {
    let bytes = std::fs::read(file).unwrap();
    let all = safetensors::SafeTensors::deserialize(&bytes).unwrap().tensors();
    let outputs = tempfile::NamedTempFile::new().unwrap();
    let kept = all.into_iter().filter(|(name, _)| name.starts_with("output"));
    std::fs::write(&outputs, safetensors::serialize(kept, None).unwrap()).unwrap();
    Tensor::read_safetensors(&outputs).unwrap().into_iter().collect()
}

/// Runs the model in this process, with and without probes. The error is why it did not run.
pub fn output_differences(folder: &Path, name: &str, settings: &str) -> Result<Vec<String>, String> {
    let recorded = recorded_outputs(&folder.join(format!("{name}.safetensors")));
    let expected = recorded.len();
    let mut differences = Vec::new();
    for probe in [Instrumentation::Plain, Instrumentation::Layers] {
        // Loaded afresh, because a model may change its buffers.
        let outputs = InProcess::load(folder, settings).and_then(|mut model| model.outputs(probe));
        let outputs = outputs.map_err(|error| format!("{error:#}"))?;
        if outputs.len() != expected {
            return Ok(vec![format!("{} outputs, not {expected}", outputs.len())]);
        }
        differences.extend(outputs.iter().enumerate().filter_map(|(index, output)| {
            let difference = tensor_difference(output, &recorded[&format!("output{index}")])?;
            Some(format!("output {index} {difference} ({probe:?})"))
        }));
    }
    Ok(differences)
}

/// Runs the harness on a profile `m` that only counts.
pub fn count(settings: &str) -> Finished {
    run(&format!("[profile.m]\n{settings}total.params = '1P'"))
}

#[derive(Debug, Default, PartialEq)]
pub struct LayerDifferences {
    pub names: Vec<String>,
    pub macs: Vec<String>,
    /// In the parameters, the calls and the types.
    pub details: Vec<String>,
    /// Operators with products that PyTorch's counter has no formula for. Its figure for a layer
    /// that ran one is only a lower bound.
    pub uncounted: Vec<String>,
}

fn difference(layer: &str, figure: &str, ours: Option<u64>, theirs: Option<u64>) -> Option<String> {
    let show = |count: Option<u64>| count.map_or("unknown".to_owned(), |count| count.to_string());
    (ours != theirs).then(|| format!("{layer} has {} {figure}, not {}", show(ours), show(theirs)))
}

impl LayerDifferences {
    pub fn between(ours: &Profile, reference: &Value) -> Self {
        let mut theirs = reference["layers"].as_object().unwrap().clone();
        let whole = theirs.remove("").unwrap();
        let uncounted = serde_json::from_value(whole["uncounted"].clone()).unwrap_or_default();
        let mut found = Self { uncounted, ..Self::default() };
        found.compare_counts("the model", ours.total.params, ours.total.flops, &whole);
        for layer in &ours.layers {
            let name = format!("`{}`", layer.name);
            let Some(expected) = theirs.remove(&layer.name) else {
                found.names.push(format!("PyTorch ran no {name}"));
                continue;
            };
            found.compare_counts(&name, layer.params, layer.macs.map(|macs| 2 * macs), &expected);
            found.details.extend(difference(&name, "calls", Some(layer.calls), expected["calls"].as_u64()));
            let is_container = layer.calls == 0 && layer.r#type.is_empty();
            if layer.r#type != expected["type"] && !is_container {
                found.details.push(format!("{name} is a {:?}, not a {}", layer.r#type, expected["type"]));
            }
        }
        // Only a layer that does nothing can leave no trace in a graph.
        theirs.retain(|_, layer| {
            layer["idle"] != true && !matches!(layer["type"].as_str(), Some("Dropout" | "Identity"))
        });
        found.names.extend(theirs.keys().map(|name| format!("`{name}` is missing")));
        found
    }

    fn compare_counts(&mut self, layer: &str, params: Option<u64>, flops: Option<u64>, expected: &Value) {
        self.details.extend(difference(layer, "parameters", params, expected["params"].as_u64()));
        let counted = expected["flops"].as_u64();
        if expected["uncounted"].is_null() || (flops.is_some() && flops < counted) {
            self.macs.extend(difference(layer, "FLOPs", flops, counted));
        }
    }
}
