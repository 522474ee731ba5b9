//! A back end is the code that runs one family of models, such as libtorch's files or ONNX files. This folder has the
//! traits that a back end implements, the tools that back ends share, and the back end for plain Rust code.
//!
//! # The life of a model in a worker
//!
//! 1. [`Backends`] picks the first [`Backend`] that can run the profile's model.
//! 2. [`Backend::start`] sets the process up, with its device and its threads, and returns a [`Runtime`].
//! 3. [`Runtime::load`] returns a [`Model`], which holds the weights and the inputs.
//! 4. The worker calls [`Model::inspect`] for the layers and the counts, and times runs of the model.
//!
//! # Adding a back end
//!
//! Implement those three traits, and add the `Backend` to the list that the package `latency-budget` builds in its
//! `src/harness.rs`. Only the total time is required: a model's [`Structure`](crate::model::Structure) says what else
//! can be measured. Implement [`Ports`] to support `generate` and carried state, and [`Caller`] to support `load`. The
//! back end's calibration workload needs a new number in the table `WORKLOADS` of the module `profile`. The module
//! [`routine`] is a small and complete example.

pub mod frames;
mod input_lending;
pub mod inputs;
mod instrumentation;
pub mod libtorch_errors;
mod load_error;
pub mod marks;
mod model;
mod ports;
pub mod purposes;
pub mod python;
mod registry;
pub mod routine;
pub mod run_warnings;
mod runtime;
pub mod scopes;
#[cfg(feature = "tracing")]
mod spans;
pub mod tape;
pub mod user_code;

pub use input_lending::{InputLender, LentInputs, NoLender};
pub use instrumentation::{Activity, Instrumentation, Segment};
pub use libtorch_errors::describe_error;
pub use load_error::LoadError;
pub use model::{Caller, Model, RunBoundary};
pub use ports::{IntegerTensor, InternalState, PAST_PREFIX, PRESENT_PREFIX, Port, Ports};
pub use registry::Backends;
pub use runtime::{Backend, NO_TELEMETRY, NOT_A_PACKAGE, RestOfLoading, Runtime, Work};
pub use scopes::{LayerGuard, layer};
pub use user_code::print_panics_without_cpp_frames;
