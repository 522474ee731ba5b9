//! Finds all the files that one model is made of. An ONNX model may keep its weights in files beside it.

use std::path::{Path, PathBuf};

use super::onnx::{self, is_onnx};

/// The other files that a model is made of, each as a path from its folder. Loading says why a model cannot be read.
pub fn data_files(model: &Path) -> Vec<PathBuf> {
    let decoded = is_onnx(model).then(|| onnx::file::read(model).ok()).flatten();
    decoded.map(|model| onnx::file::data_files(&model)).unwrap_or_default()
}

/// A model's file, and then its `data_files`.
pub fn files_of(model: &Path) -> Vec<PathBuf> {
    [model.to_owned()].into_iter().chain(data_files(model).iter().map(|name| model.with_file_name(name))).collect()
}

/// Whether two models have the same bytes in all their files.
pub fn are_same_files(one: &Path, other: &Path) -> bool {
    let are_same = |(one, other): (&PathBuf, &PathBuf)| crate::util::files::have_same_bytes(one, other);
    files_of(one).iter().zip(&files_of(other)).all(are_same)
}
