//! Tells from the name of a model's file which family of formats it belongs to.
//!
//! A back end asks this in order to learn whether a file is its own, and so needs to know no other back end's format.

use std::path::Path;

use super::onnx::is_onnx;

/// Returns whether the file is to be opened as one of PyTorch's formats. Those have no fixed extension, so they take
/// every file that no other family claims.
pub fn is_for_pytorch(path: &Path) -> bool {
    !is_onnx(path)
}
