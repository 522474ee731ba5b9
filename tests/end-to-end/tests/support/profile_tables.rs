//! Writes the tables of a `profiles.toml`. A test joins several with `+` or `concat`.

use super::fixture;

/// A small ONNX model whose layers are the convolutions `first`, `middle` and `last`.
pub const LIGHT_CONVOLUTIONS: &str = "onnx/light/convs.onnx";

/// The table of the profile `name`. `model` is a path from the fixtures or, if it has no dot, the name of a Rust model.
/// `settings` are the table's further lines.
pub fn profile(name: &str, model: &str, settings: &str) -> String {
    let model =
        if model.contains('.') { format!("'{}'", fixture(model).display()) } else { format!("{{ rust = '{model}' }}") };
    format!("[profile.{name}]\nmodel = {model}\n{settings}\n")
}

/// The table of a routine. Its worker is the harness as it was built, so that no test waits for Cargo.
pub fn routine(name: &str, routine: &str, settings: &str) -> String {
    profile(name, routine, &format!("cargo_profile = 'dev'\n{settings}"))
}

/// The tables `m0`, `m1` and so on, one for each model and its settings. One run can then serve a list of examples.
pub fn numbered_profiles(examples: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let numbered = examples.into_iter().enumerate();
    numbered
        .map(|(index, (model, settings))| profile(&format!("m{index}"), model.as_ref(), settings.as_ref()))
        .collect()
}
