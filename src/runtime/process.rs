//! What the operating system can say of, and do to, this process.

use std::ffi::CStr;
use std::path::Path;

use anyhow::{Result, bail};

use super::ffi::c_path;
use crate::profile::Allocator;

/// Returns the allocator that is in force, which is `System` wherever there is no glibc.
pub fn use_allocator(wanted: Allocator) -> Allocator {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if wanted == Allocator::Steady {
        // SAFETY: mallopt only sets parameters. With no mmap and no trimming, freed pages stay.
        let set = unsafe { libc::mallopt(libc::M_MMAP_MAX, 0) == 1 && libc::mallopt(libc::M_TRIM_THRESHOLD, -1) == 1 };
        if set {
            return Allocator::Steady;
        }
    }
    let _ = wanted;
    Allocator::System
}

/// Loads a library for good, for the operators that it registers.
pub fn load_library(path: &Path) -> Result<()> {
    // SAFETY: the path is NUL-terminated, and dlerror has a message after a failure.
    unsafe {
        if libc::dlopen(c_path(path)?.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            bail!("{}", CStr::from_ptr(libc::dlerror()).to_string_lossy());
        }
    }
    Ok(())
}

/// Libraries built against PyTorch link this one, and lack this executable's search path. Where it
/// does not load, their own error says why.
pub fn load_umbrella_library() {
    let _ = load_library(Path::new("libtorch.so"));
}

/// C's standard output holds back what is printed to a pipe.
pub fn flush_output() {
    // SAFETY: null means every open stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// How often this thread has left its CPU.
#[derive(Clone, Copy, Debug)]
pub struct Switches {
    pub voluntary: i64,
    pub preempted: i64,
}

pub fn switches() -> Switches {
    #[cfg(target_os = "linux")]
    const WHO: i32 = libc::RUSAGE_THREAD;
    #[cfg(not(target_os = "linux"))]
    const WHO: i32 = libc::RUSAGE_SELF;
    // SAFETY: all zeros is a valid rusage, and getrusage writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(WHO, &mut usage);
        usage
    };
    Switches { voluntary: usage.ru_nvcsw, preempted: usage.ru_nivcsw }
}
