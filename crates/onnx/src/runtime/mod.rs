//! Safe wrappers of ONNX Runtime's C API. `library` says which file the runtime is loaded from, and `api` loads it. A
//! [`Session`] is a loaded model, which is opened with [`Options`] and run on [`Feeds`]. Nothing here knows of layers
//! or of timing.

mod api;
mod binding;
mod cuda;
mod errors;
mod feeds;
mod library;
mod options;
mod session;
mod value;

pub use api::Api;
pub use cuda::Cuda;
pub use feeds::{Feeds, Outputs};
pub use library::{LIBRARY_VARIABLE, Library};
pub use options::{Options, RunProfiling};
pub use session::Session;
