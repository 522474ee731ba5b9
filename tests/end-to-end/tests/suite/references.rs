//! What PyTorch recorded beside each model of a folder.

use std::path::Path;

use serde_json::Value;

/// The shim's tape serves one thread at a time, and loading ONNX Runtime changes the environment.
pub static IN_PROCESS: std::sync::Mutex<()> = std::sync::Mutex::new(());

pub fn references(folder: &Path) -> Vec<(String, Value)> {
    let paths =
        std::fs::read_dir(folder).unwrap_or_else(|_| panic!("{} is missing; run scripts/zoo", folder.display()));
    let paths = paths.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "json"));
    let found: Vec<_> = paths
        .map(|path| {
            (
                path.file_stem().unwrap().to_str().unwrap().to_owned(),
                serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap(),
            )
        })
        .collect();
    assert!(!found.is_empty());
    found
}

/// The lines of a profile for each format of a model.
pub fn formats(folder: &Path, reference: &Value) -> Vec<(String, String)> {
    let inputs = reference["inputs"].as_str().unwrap().replace("file = \"", &format!("file = \"{}/", folder.display()));
    let files = reference["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap());
    files
        .map(|file| (file.to_owned(), format!("model = '{}'\ninputs = {inputs}\n", folder.join(file).display())))
        .collect()
}
