//! Reads the files that hold models and inputs, as far as that needs no runtime.

pub mod array_files;
mod model_files;
pub mod onnx;
pub mod pytorch;
pub mod zip_file;

pub use model_files::{are_same_files, data_files, files_of};
