//! Reads what PyTorch recorded beside each model of a folder, when scripts/export saved it.
//!
//! `NAME.json` lists the files that the model was saved as, its inputs and its layers. `NAME.safetensors` holds its
//! inputs and outputs.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// A model in one format, with PyTorch's record of it.
pub struct RecordedModel {
    pub folder: PathBuf,
    /// The name of the record, which all the formats of a model share.
    pub name: String,
    /// The model's file, within the folder.
    pub file: String,
    /// The lines of a profile that give the model and its recorded inputs.
    pub settings: String,
    /// The figures of each layer, by its name. The whole model has the empty name.
    pub layers: Value,
}

impl RecordedModel {
    /// Every format of every model in the folder.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        let entries =
            fs::read_dir(folder).unwrap_or_else(|_| panic!("{} is missing; run scripts/zoo", folder.display()));
        let paths = entries.map(|entry| entry.unwrap().path());
        let records = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        let models: Vec<Self> =
            records.flat_map(|path| Self::formats_of(folder, path.file_stem().unwrap().to_str().unwrap())).collect();
        assert!(!models.is_empty());
        models
    }

    /// Every format of the model whose record is `NAME.json`.
    pub fn formats_of(folder: &Path, name: &str) -> Vec<Self> {
        let record: Value = serde_json::from_slice(&fs::read(folder.join(format!("{name}.json"))).unwrap()).unwrap();
        let inputs =
            record["inputs"].as_str().unwrap().replace("file = \"", &format!("file = \"{}/", folder.display()));
        let files = record["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap());
        let in_format = |file: &str| Self {
            folder: folder.to_owned(),
            name: name.to_owned(),
            file: file.to_owned(),
            settings: format!("model = '{}'\ninputs = {inputs}\n", folder.join(file).display()),
            layers: record["layers"].clone(),
        };
        files.map(in_format).collect()
    }

    /// The safetensors file of its inputs and outputs.
    pub fn tensors_file(&self) -> PathBuf {
        self.folder.join(format!("{}.safetensors", self.name))
    }
}
