//! Gets the time of each kernel from ONNX Runtime's profiler. `profiler` has one run profiled, and `timeline` reads the
//! file that results. The raw times include the profiler's own work and any waits for a CPU. `overhead` measures the
//! former, `kernel_times` corrects for both, and `short_kernels` corrects further where the kernels are very short.

mod error;
mod kernel_times;
mod overhead;
mod profiler;
mod short_kernels;
mod timeline;

pub use error::ProfilerError;
pub use kernel_times::{RunClock, kernel_times};
pub use overhead::Overhead;
pub use profiler::{COLD_RUNS, Profiler};
pub use short_kernels::{fit_to_plain_run, needs_plain_runs};
pub use timeline::{Event, Timeline};
