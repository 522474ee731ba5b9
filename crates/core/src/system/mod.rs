//! What the operating system can say of a process, and do to it: clocks, signals, memory and system calls.

pub mod gpu_driver;
#[cfg_attr(not(target_os = "linux"), path = "no_off_cpu.rs")]
pub mod off_cpu;
pub mod process;
pub mod process_group;
#[cfg(target_os = "linux")]
mod thread_timer;
#[cfg_attr(not(target_os = "linux"), path = "no_time_slicer.rs")]
mod time_slicer;
mod time_slices;
pub mod tracer;

pub use time_slicer::TimeSlicer;
pub use time_slices::TimeSlices;
