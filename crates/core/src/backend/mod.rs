//! What a back end must implement, the tools that back ends share, and the back end for routines.

pub mod draws;
pub mod frames;
pub mod libtorch_errors;
pub mod marks;
mod model;
mod ports;
pub mod purposes;
mod registry;
pub mod routine;
pub mod run_warnings;
mod runtime;
pub mod scopes;
#[cfg(feature = "tracing")]
mod spans;
pub mod user_code;

pub use libtorch_errors::describe_error;
pub use model::{Activity, Caller, Instrumentation, Model, Moment, Segment};
pub use ports::{Integers, OwnState, PAST, PRESENT, Port, Ports};
pub use registry::Backends;
pub use runtime::{
    Backend, InputLender, LentInputs, NO_TELEMETRY, NOT_A_PACKAGE, NoLender, RestOfLoading, Runtime, Unavailable, Work,
};
pub use scopes::{LayerGuard, layer};
pub use user_code::print_panics_without_cpp_frames;
