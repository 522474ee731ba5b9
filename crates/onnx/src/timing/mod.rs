//! From ONNX Runtime's profiler to the time of each kernel.

mod cost;
mod events;
mod profiler;
mod stretches;
mod tiny;

pub use cost::Cost;
pub use events::{Event, Profile, TooManyEvents};
pub use profiler::{COLD_RUNS, Profiler};
pub use stretches::kernel_times;
pub use tiny::{fit_to_plain_run, needs_plain_runs};
