//! Small ONNX models that stand in for a user's exports, and a profile that compares one with the merge base. The tests
//! of git and of `build` use them to see which model each side was given.

use super::{FinishedRun, fixture};

/// A profile whose model a `build` is to make. Its budget is on the outputs, which show exactly which model each side
/// got, and far sooner than a timing does.
pub const PROFILE: &str =
    "[profile.m]\nmodel = 'made/m.onnx'\nbaseline = { git = 'main' }\ntotal.output_error = '0%'\n";
pub const OUTPUT_CASE: &str = "m::total::output_error";

/// Further lines of the profile, for the tests that time the comparison too.
pub const SLOWDOWN_BUDGET: &str = "total.slowdown = '200%'\nsamples = 40\n";
pub const SLOWDOWN_CASE: &str = "m::total::slowdown";

/// The model that the base has. It is a ReLU and a product, on an input of 2048×16.
pub fn light_model() -> Vec<u8> {
    with_weights("causes/plain.onnx", SAVED_WEIGHT)
}

/// A model with the same input and other outputs. It also sorts each row, which takes some sixty times as long.
pub fn heavy_model() -> Vec<u8> {
    with_weights("causes/wrapped.onnx", 2.0 * SAVED_WEIGHT)
}

/// A third model, whose outputs differ from those of both the others.
pub fn edited_model() -> Vec<u8> {
    with_weights("causes/plain.onnx", 3.0 * SAVED_WEIGHT)
}

/// Every weight of those fixtures has this value.
const SAVED_WEIGHT: f32 = 0.01;

fn with_weights(fixture_name: &str, weight: f32) -> Vec<u8> {
    let mut model = std::fs::read(fixture(fixture_name)).unwrap();
    let (saved, wanted) = (SAVED_WEIGHT.to_le_bytes().repeat(16 * 2), weight.to_le_bytes().repeat(16 * 2));
    let start = model.windows(saved.len()).position(|bytes| bytes == saved).unwrap();
    model[start..][..saved.len()].copy_from_slice(&wanted);
    model
}

/// How many times a run built the profile's model, on both sides together.
pub fn build_count(run: &FinishedRun) -> usize {
    run.stderr.matches("making made/m.onnx").count()
}
