//! ONNX models, on the real ONNX Runtime.

mod baselines;
mod branches;
mod counts;
mod files;
mod inputs;
mod layers;
mod parity;
mod recording;
mod runtime;

use crate::support::*;

/// A profile's table, for a file of fixtures/onnx.
fn table(name: &str, file: &str, rest: &str) -> String {
    profile(name, &format!("onnx/{file}.onnx"), rest)
}

/// Copies `light` or `heavy`, which differ in the taps of `middle`, into a folder.
fn copy_convolutions(project: &Project, weight: &str, folder: &str) {
    for file in ["convs.onnx", "convs.onnx.data"] {
        project.copy(&format!("onnx/{weight}/{file}"), &format!("{folder}/{file}"));
    }
}
