//! The rules for a profile whose model is a routine, which is Rust code that makes its own model and inputs. Settings
//! such as `inputs` and `dtype` mean nothing to a routine. They are a mistake in its own table, and are ignored when
//! they come from `[defaults]`.

use super::model_source::{ModelSource, RoutineCall};
use super::node::{Entry, find};
use super::settings::Settings;
use super::setup::Setup;
use super::source::Problem;
use super::sweep::SweepPoint;

/// Routines are optimised unless the profile says otherwise, since their own code is what is timed.
const CARGO_PROFILE: &str = "release";
/// The keys that do not apply to a routine.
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
    /// The name is a routine's, which makes its own inputs.
    Routine,
    /// The name is a tch model's, which takes the profile's inputs.
    Model,
}

/// Returns whether the profile draws random numbers for a `mix` or a `load`. Only then does a routine take a `seed`.
fn has_draws(tables: &[&[Entry]]) -> bool {
    tables.iter().copied().flatten().any(|entry| matches!(&*entry.key, "mix" | "load"))
}

/// Returns the settings of the routine `name`. They are those that were `read` from `tables`, without what
/// `[defaults]` says for the file's other models.
pub fn settings(name: String, point: &SweepPoint, read: Settings, tables: &[&[Entry]]) -> Settings {
    Settings {
        model: Some(ModelSource::Routine(RoutineCall { name, point: point.clone(), must_read: Vec::new() })),
        setup: Setup {
            threads: read.setup.threads,
            allocator: read.setup.allocator,
            seed: if has_draws(tables) { read.setup.seed } else { 0 },
            ..Setup::default()
        },
        cargo_profile: read.cargo_profile.or_else(|| Some(CARGO_PROFILE.to_owned())),
        ..read
    }
}

/// Returns a problem for each setting that does not apply to a routine. `tables` are in the order in which they apply,
/// and the first is `[defaults]`.
pub fn misplaced_settings(tables: &[&[Entry]]) -> Vec<Problem> {
    let takes_a_seed = has_draws(tables);
    let own = tables.iter().skip(1).copied().flatten().filter(|entry| !(takes_a_seed && entry.key == "seed"));
    let for_models = own.filter(|entry| FOR_MODELS_ONLY.contains(&entry.key.as_str())).map(|entry| {
        entry.problem(format!("`{}` does not apply to a routine, which makes its own model and inputs", entry.key))
    });
    let device = tables.iter().rev().find_map(|table| find(table, "device"));
    let elsewhere = device.filter(|device| !device.node.is_word("cpu")).map(|device| {
        device.problem("a routine chooses its own devices, and must wait for them itself; set device = \"cpu\" for it")
    });
    for_models.chain(elsewhere).collect()
}
