//! Runs a command, and reports every path that it or any process that it starts gives to the kernel. The harness traces
//! a profile's `build` in this way, to learn which files its result depends on.
//!
//! Watching folders would show only the files that were opened. Tracing also shows those that were looked for and not
//! found, which matters because a change can add one.

mod events;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod ptrace;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod system_calls;

pub use events::{Access, Event};
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use ptrace::run;

/// Always fails, since only Linux on x86-64 and aarch64 can trace a command.
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub fn run(_: &mut std::process::Command, _: &mut dyn FnMut(Event)) -> std::io::Result<std::process::ExitStatus> {
    Err(std::io::ErrorKind::Unsupported.into())
}
