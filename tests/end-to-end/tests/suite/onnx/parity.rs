//! An ONNX model returns what it does in Python's onnxruntime, and has the layers and MACs that it had in PyTorch.

use latency_budget::internals::onnx::InProcess;
use safetensors::SafeTensors;

use crate::support::pytorch_records::RecordedModel;
use crate::support::*;

/// `tolerance` is relative to the largest value of each output.
fn assert_outputs_agree(model: &RecordedModel, tolerance: f64) {
    let _lock = in_process_lock();
    let file = &model.file;
    let bytes = std::fs::read(model.tensors_file()).unwrap();
    let recorded = SafeTensors::deserialize(&bytes).unwrap();
    let outputs = InProcess::load(&model.folder, &model.settings).unwrap().outputs().unwrap();
    assert_eq!(outputs.len(), recorded.names().iter().filter(|key| key.starts_with(&format!("{file}/"))).count());
    for (index, output) in outputs.iter().enumerate() {
        let expected = recorded.tensor(&format!("{file}/{index}")).unwrap();
        let expected: Vec<f64> =
            expected.data().as_chunks().0.iter().map(|it| f32::from_le_bytes(*it).into()).collect();
        let largest = expected.iter().fold(0.0, |largest, it| it.abs().max(largest));
        assert_eq!(output.len(), expected.len(), "{file}");
        assert!(
            largest > 0.0 && output.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance * largest),
            "{file}"
        );
    }
}

fn assert_layers_agree(model: &RecordedModel) {
    let RecordedModel { file, settings, layers, .. } = model;
    let run = run_without_libtorch(&format!("[profile.m]\n{settings}warmup = 2\nsamples = 3\n")).assert_green();
    let (ours, theirs) = (run.profile("m"), layers.as_object().unwrap());
    assert_eq!(ours.total.flops, theirs[""]["flops"].as_u64(), "{file}: {:?}", ours.warnings);
    assert!(!ours.warnings.concat().contains("lead back to no node"), "{file}: {:?}", ours.warnings);
    for layer in &ours.layers {
        let expected = theirs.get(&layer.name).unwrap_or_else(|| panic!("PyTorch ran no `{}` in {file}", layer.name));
        assert_eq!(layer.macs.map(|macs| 2 * macs), expected["flops"].as_u64(), "{} in {file}", layer.name);
        assert!(layer.r#type.is_empty() || layer.r#type == expected["type"], "{} in {file}", layer.name);
    }
    for (name, _) in theirs.iter().filter(|(_, layer)| matches!(layer["type"].as_str(), Some("Conv2d" | "Linear"))) {
        let layer = ours.layers.iter().find(|layer| layer.name == *name);
        assert!(layer.is_some_and(|layer| layer.self_ns > Some(0.0)), "{file} has no time for {name}");
    }
}

#[test]
fn both_exporters_and_every_quantised_form_agree_with_pytorch() {
    for model in RecordedModel::all_in(&fixture("onnx")) {
        // Integer kernels round differently on another CPU than the one that recorded these.
        if matches!(&*model.file, "net.onnx" | "net.legacy.onnx") {
            assert_outputs_agree(&model, 1e-4);
        }
        assert_layers_agree(&model);
    }
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_agrees_with_python_to_the_last_bit() {
    for model in RecordedModel::all_in(&root().join("zoo/onnx")) {
        assert_outputs_agree(&model, 0.0);
        assert_layers_agree(&model);
    }
}
