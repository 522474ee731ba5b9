//! Finds all the files that one model is made of. Most models are a single file, but an ONNX model may keep its weights
//! in files beside it. Whatever copies a model or compares two must include those.

use std::path::{Path, PathBuf};

use super::onnx::{external_data, file, is_onnx};
use crate::util::files::have_same_bytes;

/// Returns the other files that a model is made of, each as a path from the model's folder. A model that cannot be read
/// has none, and loading it will report why.
pub fn data_files(model: &Path) -> Vec<PathBuf> {
    let decoded = is_onnx(model).then(|| file::read(model).ok()).flatten();
    decoded.map(|model| external_data::data_files(&model)).unwrap_or_default()
}

/// Returns the path of the model's own file, followed by those of its `data_files`.
pub fn files_of(model: &Path) -> Vec<PathBuf> {
    [model.to_owned()].into_iter().chain(data_files(model).iter().map(|name| model.with_file_name(name))).collect()
}

/// Returns whether two models have the same bytes in all their files.
pub fn are_same_files(one: &Path, other: &Path) -> bool {
    let are_same = |(one, other): (&PathBuf, &PathBuf)| have_same_bytes(one, other);
    files_of(one).iter().zip(&files_of(other)).all(are_same)
}
