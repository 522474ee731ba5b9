//! Outputs against Python's onnxruntime, and layers and MACs against PyTorch.

use std::path::Path;

use latency_budget::unstable::onnx::InProcess;
use safetensors::SafeTensors;
use serde_json::Value;

use crate::references::*;
use crate::support::*;

fn check_outputs(folder: &Path, name: &str, file: &str, settings: &str, tolerance: f64) {
    let bytes = std::fs::read(folder.join(format!("{name}.safetensors"))).unwrap();
    let recorded = SafeTensors::deserialize(&bytes).unwrap();
    let outputs = InProcess::load(folder, settings).unwrap().outputs().unwrap();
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

fn check_layers(reference: &Value, file: &str, settings: &str) {
    let run = run(&format!("[profile.m]\n{settings}warmup = 2\nsamples = 3\n")).assert_green();
    let (ours, theirs) = (run.profile("m"), reference["layers"].as_object().unwrap());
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

/// `tolerance` is for the outputs of a file, if they are to be compared.
fn check(folder: &Path, tolerance: fn(&str) -> Option<f64>) {
    let _alone = IN_PROCESS.lock();
    for (name, reference) in references(folder) {
        for (file, settings) in formats(folder, &reference) {
            tolerance(&file).into_iter().for_each(|it| check_outputs(folder, &name, &file, &settings, it));
            check_layers(&reference, &file, &settings);
        }
    }
}

#[test]
fn both_exporters_and_every_quantised_form_agree_with_pytorch() {
    // Integer kernels round differently on another CPU than the one that recorded these.
    check(&fixture("onnx"), |file| matches!(file, "net.onnx" | "net.legacy.onnx").then_some(1e-4));
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_agrees_with_python_to_the_last_bit() {
    check(&root().join("zoo/onnx"), |_| Some(0.0));
}
