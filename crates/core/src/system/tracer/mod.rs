//! Runs a command, and reports every path that it or any process that it starts gives to the kernel.
//!
//! Watching folders would show only the files that were opened. This also shows those that were looked for and not
//! found, which matters because a change can add one.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod ptrace;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod system_calls;

use std::path::PathBuf;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub use ptrace::run;

/// What a process is about to do with a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// It asks whether the path exists, or for its size or time.
    Look,
    /// It opens a file to read it, or a folder to list it.
    Read,
    /// It makes or replaces what is there.
    Write,
    Execute,
    /// It connects to a server's socket.
    Connect,
}

#[derive(Debug)]
pub enum Event {
    /// The path is absolute, and otherwise as the process spelt it.
    Path(Access, PathBuf),
    /// A process did something whose paths cannot be seen.
    Unseen,
}

/// Only Linux on x86-64 and aarch64 can trace a command.
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub fn run(_: &mut std::process::Command, _: &mut dyn FnMut(Event)) -> std::io::Result<std::process::ExitStatus> {
    Err(std::io::ErrorKind::Unsupported.into())
}
