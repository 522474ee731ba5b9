//! What is different about a profile that names a routine.

use serde::{Deserialize, Serialize};

use super::node::find;
use super::overrides::{Level, Table};
use super::settings::{ModelSource, Settings, Setup};
use super::source::Problem;
use super::sweep::SweepPoint;

const CARGO_PROFILE: &str = "release";
const FOR_MODELS_ONLY: [&str; 8] =
    ["inputs", "input_shape", "dtype", "method", "seed", "custom_ops", "tf32", "cudnn_benchmark"];

/// What a name in the test's `main` stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RustKind {
    Routine,
    /// Code that takes the profile's inputs.
    Model,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoutineCall {
    pub name: String,
    pub point: SweepPoint,
    /// The variables that would change nothing unless the routine reads them.
    pub must_read: Vec<String>,
}

/// `read` without what `[defaults]` says for the file's models.
pub fn settings(name: String, point: &SweepPoint, read: Settings) -> Settings {
    Settings {
        model: Some(ModelSource::Routine(RoutineCall { name, point: point.clone(), must_read: Vec::new() })),
        setup: Setup { threads: read.setup.threads, allocator: read.setup.allocator, ..Settings::default().setup },
        cargo_profile: read.cargo_profile.or_else(|| Some(CARGO_PROFILE.to_owned())),
        ..read
    }
}

pub fn misplaced_settings(tables: &[Table]) -> Vec<Problem> {
    let own = tables.iter().filter(|(level, _)| *level != Level::Defaults).flat_map(|(_, table)| *table);
    let for_models = own.filter(|entry| FOR_MODELS_ONLY.contains(&entry.key.as_str())).map(|entry| {
        entry.problem(format!("`{}` does not apply to a routine, which makes its own model and inputs", entry.key))
    });
    let device = tables.iter().rev().find_map(|(_, table)| find(table, "device"));
    let elsewhere = device.filter(|device| !device.node.is_word("cpu")).map(|device| {
        device.problem("a routine chooses its own devices, and must wait for them itself; set device = \"cpu\" for it")
    });
    for_models.chain(elsewhere).collect()
}
