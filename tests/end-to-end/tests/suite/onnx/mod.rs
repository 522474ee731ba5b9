//! ONNX models, on the real ONNX Runtime.

mod baselines;
mod branches;
mod counts;
mod inputs;
mod layers;
mod model_files;
mod parity;
mod recording;
mod runtime;

use crate::support::*;

/// The table of a profile whose model is `FILE.onnx` in fixtures/onnx.
fn table(name: &str, file: &str, rest: &str) -> String {
    profile(name, &format!("onnx/{file}.onnx"), rest)
}
