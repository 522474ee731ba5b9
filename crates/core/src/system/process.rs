//! The ways of starting a worker process that the standard library lacks. A worker can be started without address space
//! randomisation, and it can be forked from a process that is already running.
#![allow(unsafe_code)]

use std::io;
use std::path::Path;
use std::process::Command;

/// Turns address space randomisation off for `command`, so that the program starts at the same addresses every time.
/// Docker's default profile refuses this, and the addresses then stay random.
#[cfg(target_os = "linux")]
pub fn fix_addresses(command: &mut Command) {
    // Given this value, `personality` only returns the current setting.
    const ONLY_ASK: libc::c_ulong = 0xffff_ffff;
    let fix = || {
        // SAFETY: these are system calls that take no pointers.
        unsafe { libc::personality((libc::personality(ONLY_ASK) | libc::ADDR_NO_RANDOMIZE) as libc::c_ulong) };
        Ok(())
    };
    // SAFETY: `fix` neither allocates nor locks.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, fix) };
}

/// Does nothing, since only Linux has this setting.
#[cfg(not(target_os = "linux"))]
pub fn fix_addresses(_: &mut Command) {}

/// Flushes C's output streams, which hold back what a runtime has printed to a pipe.
pub fn flush_output() {
    // SAFETY: null means every open stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Forks this process. It returns the child's id in the parent, and `None` in the child. If `scratch` is given, it
/// becomes the child's temporary folder.
///
/// It refuses if the process has other threads, since the child would find their locks held for ever.
pub fn fork(scratch: Option<&Path>) -> io::Result<Option<i32>> {
    if std::fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("the program has started threads"));
    }
    flush_output();
    // SAFETY: there is no other thread, here or in the child.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            if let Some(folder) = scratch {
                unsafe { std::env::set_var("TMPDIR", folder) };
            }
            Ok(None)
        }
        child => Ok(Some(child)),
    }
}
