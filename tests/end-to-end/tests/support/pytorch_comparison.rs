//! Finds how a model's outputs and layers here differ from what PyTorch recorded of it. The parity tests and the check
//! of architectures both use this.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use latency_budget::internals::{InProcess, Instrumentation};
use latency_budget::report::Profile;
use latency_budget::tch::{Kind, Tensor};
use serde_json::Value;

use super::pytorch_records::RecordedModel;
use super::{FinishedRun, in_process_lock, run};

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

/// Reads only the outputs, since tch's own reader fails on a file with an input of a type that it lacks.
fn recorded_outputs(file: &Path) -> HashMap<String, Tensor> {
    let bytes = std::fs::read(file).unwrap();
    let all = safetensors::SafeTensors::deserialize(&bytes).unwrap().tensors();
    let outputs = tempfile::NamedTempFile::new().unwrap();
    let kept = all.into_iter().filter(|(name, _)| name.starts_with("output"));
    std::fs::write(&outputs, safetensors::serialize(kept, None).unwrap()).unwrap();
    Tensor::read_safetensors(&outputs).unwrap().into_iter().collect()
}

/// Runs the model in this process, with and without instrumentation. The error says why it did not run.
pub fn output_differences(model: &RecordedModel) -> Result<Vec<String>, String> {
    let _lock = in_process_lock();
    let recorded = recorded_outputs(&model.tensors_file());
    let expected = recorded.len();
    let mut differences = Vec::new();
    for instrumentation in [Instrumentation::Plain, Instrumentation::Layers] {
        // The model is loaded afresh, because a run may change its buffers.
        let outputs =
            InProcess::load(&model.folder, &model.settings).and_then(|mut loaded| loaded.outputs(instrumentation));
        let outputs = outputs.map_err(|error| format!("{error:#}"))?;
        if outputs.len() != expected {
            return Ok(vec![format!("{} outputs, not {expected}", outputs.len())]);
        }
        differences.extend(outputs.iter().enumerate().filter_map(|(index, output)| {
            let difference = tensor_difference(output, &recorded[&format!("output{index}")])?;
            Some(format!("output {index} {difference} ({instrumentation:?})"))
        }));
    }
    Ok(differences)
}

/// Has one run of the harness count all these models, without timing them. The profiles are `m0`, `m1` and so on.
pub fn count(models: &[RecordedModel]) -> FinishedRun {
    let table = |(index, model): (usize, &RecordedModel)| {
        format!("[profile.m{index}]\n{}total.params = '1P'\n", model.settings)
    };
    run(&models.iter().enumerate().map(table).collect::<String>())
}

/// Asserts that every model in the folder returns what it did in PyTorch.
pub fn assert_outputs_agree(folder: &Path) {
    for model in RecordedModel::all_in(folder) {
        assert_eq!(output_differences(&model), Ok(Vec::new()), "{} in {}", model.file, folder.display());
    }
}

/// Asserts that every model in these folders has the layers, parameters and FLOPs that it had in PyTorch.
pub fn assert_layers_agree(folders: &[PathBuf]) {
    let models: Vec<_> = folders.iter().flat_map(|folder| RecordedModel::all_in(folder)).collect();
    let run = count(&models).assert_green();
    for (index, model) in models.iter().enumerate() {
        let ours = run.profile(&format!("m{index}"));
        let differences = LayerDifferences::between(ours, model);
        assert_eq!(differences, LayerDifferences::default(), "{}{:?}", model.settings, ours.warnings);
    }
}

/// Each list has a sentence for each difference of its kind.
#[derive(Debug, Default, PartialEq)]
pub struct LayerDifferences {
    pub names: Vec<String>,
    pub macs: Vec<String>,
    /// These are the differences in parameters, calls and types.
    pub details: Vec<String>,
    /// These operators do products that PyTorch's counter has no formula for. Its figure for a layer that ran one is
    /// only a lower bound.
    pub uncounted: Vec<String>,
}

fn difference(layer: &str, figure: &str, ours: Option<u64>, theirs: Option<u64>) -> Option<String> {
    let show = |count: Option<u64>| count.map_or("unknown".to_owned(), |count| count.to_string());
    (ours != theirs).then(|| format!("{layer} has {} {figure}, not {}", show(ours), show(theirs)))
}

impl LayerDifferences {
    pub fn between(ours: &Profile, recorded: &RecordedModel) -> Self {
        let mut theirs = recorded.layers.as_object().unwrap().clone();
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
