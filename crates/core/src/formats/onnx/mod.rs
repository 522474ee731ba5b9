//! The ONNX file format.

pub mod file;
mod kind;
pub mod proto;

pub use kind::{FORMAT, is_onnx};
