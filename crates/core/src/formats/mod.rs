//! Reads the files that hold models and inputs, as far as that needs no runtime.
//!
//! The controller uses these readers to identify a model and to find the files that belong to it. The back ends use
//! them to load one, and to read the arrays that a profile gives as inputs.

pub mod array_files;
mod family;
mod model_files;
mod npy;
pub mod onnx;
pub mod pytorch;
pub mod zip_file;

pub use family::is_for_pytorch;
pub use model_files::{are_same_files, data_files, files_of};
