//! The calls to the operating system that measuring needs: CPU clocks, signals, the allocator, forks and the tracing of
//! system calls. Most of the core's `unsafe` code is here, behind safe functions. Where only Linux has a facility,
//! other systems get a stand-in that reports nothing or refuses.

pub mod cpu_placement;
pub mod cpu_usage;
pub mod gpu_driver;
pub mod heap_layout;
pub mod machine_lock;
pub mod malloc;
pub mod neighbours;
#[cfg_attr(not(target_os = "linux"), path = "no_off_cpu.rs")]
pub mod off_cpu;
pub mod process;
pub mod process_group;
mod stolen_time;
pub mod thread_accounts;
#[cfg(target_os = "linux")]
mod thread_timer;
#[cfg_attr(not(target_os = "linux"), path = "no_time_slicer.rs")]
mod time_slicer;
mod time_slices;
pub mod tracer;

pub use time_slicer::TimeSlicer;
pub use time_slices::{HandOverCost, TimeSlices};
