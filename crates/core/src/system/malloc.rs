//! Configures glibc's malloc and reads its statistics. When malloc returns freed memory to the system, the next run
//! pays page faults to get it back, which makes times vary. A worker can switch that off here. It also reads the size
//! of the heap here, to measure a model's memory. Without glibc these functions do nothing.
#![allow(unsafe_code)]

use crate::profile::Allocator;

/// glibc maps a block of this size or more afresh for every use, in any program and however long it has run.
pub const ALWAYS_MAPPED: usize = 32 << 20;

/// Switches malloc to the `wanted` behaviour, and returns the one that is then in force. That is `System` for `Auto`,
/// and wherever there is no glibc.
pub fn use_allocator(wanted: Allocator) -> Allocator {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if wanted == Allocator::Steady {
        // SAFETY: mallopt only sets parameters. With no mmap and no trimming, freed pages stay in the process.
        let set = unsafe { libc::mallopt(libc::M_MMAP_MAX, 0) == 1 && libc::mallopt(libc::M_TRIM_THRESHOLD, -1) == 1 };
        if set {
            return Allocator::Steady;
        }
    }
    let _ = wanted;
    Allocator::System
}

/// Makes malloc keep all the freed memory that it might keep in an ordinary program, which excludes blocks of
/// [`ALWAYS_MAPPED`] bytes or more. Returns whether that could be set.
pub fn keep_freed_memory() -> bool {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: mallopt only sets parameters.
    return unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, ALWAYS_MAPPED as i32) == 1
            && libc::mallopt(libc::M_TRIM_THRESHOLD, -1) == 1
    };
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    false
}

/// The bytes that malloc holds. Each count is modulo 2³², because the exact `mallinfo2` is too new for some glibc.
#[derive(Clone, Copy)]
pub struct Heap {
    pub in_use: u32,
    pub free: u32,
}

/// Returns malloc's statistics, or `None` where there is no glibc.
pub fn heap() -> Option<Heap> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: mallinfo only reads malloc's own counters.
        let info = unsafe { libc::mallinfo() };
        Some(Heap { in_use: info.uordblks.wrapping_add(info.hblkhd) as u32, free: info.fordblks as u32 })
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    None
}

/// Makes malloc give its free pages back to the system.
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: malloc_trim touches only memory that is free.
    unsafe {
        libc::malloc_trim(0)
    };
}
