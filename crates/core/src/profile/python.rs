//! The rules for a profile whose model is in Python, as in `model = { python = "bench.py:encoder" }`.
//!
//! The named function is a *set-up*, which returns a module or a function. Which of the two it is shows only in a
//! worker, so the settings that suit just one of them are checked there.

use std::path::Path;

use super::model_source::{ModelSource, PythonCall};
use super::node::{Entry, Node, Read, find};
use super::settings::Settings;
use super::setup::Setup;
use super::source::Problem;
use super::sweep::SweepPoint;

/// The keys that never apply, each with the reason.
const REFUSED: [(&str, &str); 5] = [
    ("generate", "have its set-up return a function that calls `generate`"),
    ("carry", "have its set-up return a function that keeps the state"),
    ("compiled_from", "it is for an AOTInductor package"),
    ("onnx", "it is for an ONNX model"),
    ("cargo_profile", "it has no Rust code to build"),
];

/// The keys that apply to some Python models, each with the name that a worker knows it by.
const FOR_MODULES: [(&str, &str); 4] =
    [("inputs", "inputs"), ("input_shape", "inputs"), ("dtype", "dtype"), ("method", "method")];

/// Splits a name such as `bench.py:encoder` or `net.model:build` into its file or module, and its function.
pub fn split_python_name(name: &str) -> Option<(&str, &str)> {
    let is_identifier =
        |word: &str| !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    let (place, function) = name.rsplit_once(':')?;
    let is_a_place = place.ends_with(".py") || place.split('.').all(is_identifier);
    (is_a_place && is_identifier(function)).then_some((place, function))
}

impl PythonCall {
    /// Reads the table under `model`. `folder` holds the profile file.
    pub(super) fn read(node: &Node, folder: &Path) -> Read<Self> {
        let table = node.table_of(&["python", "folder"])?;
        let name = &find(table, "python").ok_or_else(|| node.problem("this needs `python`"))?.node;
        if split_python_name(name.text()?.trim()).is_none() {
            return Err(name.expected("a file or a module and a function in it, like \"bench.py:encoder\""));
        }
        let own_folder = find(table, "folder").map(|entry| entry.node.path(folder)).transpose()?;
        Ok(Self {
            name: name.text()?.trim().to_owned(),
            folder: own_folder.unwrap_or_else(|| folder.to_owned()),
            ..Self::default()
        })
    }
}

/// Yields the entries of `tables` that are not from `[defaults]`, which is the first of them.
fn own_entries<'a>(tables: &'a [&'a [Entry]]) -> impl Iterator<Item = &'a Entry> {
    tables.iter().skip(1).copied().flatten().filter(|entry| !entry.node.is_false())
}

/// Returns the settings that were `read` from `tables`, without what `[defaults]` says for other kinds of model.
pub fn settings(call: PythonCall, point: &SweepPoint, read: Settings, tables: &[&[Entry]]) -> Settings {
    let given = FOR_MODULES.into_iter().filter(|(key, _)| own_entries(tables).any(|entry| entry.key == *key));
    let own_keys = given.map(|(_, name)| name.to_owned()).collect();
    Settings {
        model: Some(ModelSource::Python(PythonCall { point: point.clone(), own_keys, ..call })),
        setup: Setup { compiled_from: None, onnx: Default::default(), ..read.setup },
        cargo_profile: None,
        ..read
    }
}

/// Returns a problem for each of the profile's own settings that never applies to a Python model.
pub fn misplaced_settings(tables: &[&[Entry]]) -> Vec<Problem> {
    let problem = |entry: &Entry| {
        let (key, reason) = REFUSED.into_iter().find(|(key, _)| entry.key == *key)?;
        Some(entry.problem(format!("`{key}` does not apply to a Python model; {reason}")))
    };
    own_entries(tables).filter_map(problem).collect()
}
