//! What is different about a profile that names a routine.

use super::node::{Entry, find};
use super::settings::{ModelSource, RoutineCall, Settings, Setup};
use super::source::Problem;
use super::sweep::SweepPoint;

const CARGO_PROFILE: &str = "release";
const FOR_MODELS_ONLY: [&str; 12] = [
    "inputs",
    "input_shape",
    "dtype",
    "method",
    "seed",
    "custom_ops",
    "tf32",
    "cudnn_benchmark",
    "onnx",
    "compiled_from",
    "generate",
    "carry",
];

/// What a name in the test's `main` stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RustKind {
    Routine,
    /// Code that takes the profile's inputs.
    Model,
}

/// `read` without what `[defaults]` says for the file's models.
pub fn settings(name: String, point: &SweepPoint, read: Settings, has_draws: bool) -> Settings {
    Settings {
        model: Some(ModelSource::Routine(RoutineCall { name, point: point.clone(), must_read: Vec::new() })),
        setup: Setup {
            threads: read.setup.threads,
            allocator: read.setup.allocator,
            seed: if has_draws { read.setup.seed } else { 0 },
            ..Settings::default().setup
        },
        cargo_profile: read.cargo_profile.or_else(|| Some(CARGO_PROFILE.to_owned())),
        ..read
    }
}

/// `tables` are in the order in which they apply, and the first is `[defaults]`. A `mix` or a `load` has draws, which take a `seed`.
pub fn misplaced_settings(tables: &[&[Entry]], has_draws: bool) -> Vec<Problem> {
    let own = tables.iter().skip(1).copied().flatten().filter(|entry| !(has_draws && entry.key == "seed"));
    let for_models = own.filter(|entry| FOR_MODELS_ONLY.contains(&entry.key.as_str())).map(|entry| {
        entry.problem(format!("`{}` does not apply to a routine, which makes its own model and inputs", entry.key))
    });
    let device = tables.iter().rev().find_map(|table| find(table, "device"));
    let elsewhere = device.filter(|device| !device.node.is_word("cpu")).map(|device| {
        device.problem("a routine chooses its own devices, and must wait for them itself; set device = \"cpu\" for it")
    });
    for_models.chain(elsewhere).collect()
}
