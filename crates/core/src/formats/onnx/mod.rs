//! Recognises and decodes ONNX files. Running them is the job of the crate `latency-budget-onnx`. This much is in the
//! core because the controller must find all of a model's files, even in a build without that crate.

pub mod external_data;
pub mod file;
mod kind;
pub mod proto;

pub use kind::{FORMAT, is_onnx};
