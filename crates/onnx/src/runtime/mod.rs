//! ONNX Runtime itself: where the library comes from, and its C API.

mod advice;
mod api;
mod binding;
mod cuda;
mod library;
mod session;
mod value;

pub use api::Api;
pub use cuda::Cuda;
pub use library::{Library, VARIABLE};
pub use session::{Feeds, Options, Outputs, RunProfiling, Session};
