//! What the operating system can say of, and do to, this process and those that it starts.
#![allow(unsafe_code)]

use std::io;
use std::path::Path;
use std::process::Command;

use rustix::time::{ClockId, clock_gettime};

use crate::profile::Allocator;
use crate::quantity::Nanos;

pub fn thread_cpu_time() -> Nanos {
    read(ClockId::ThreadCPUTime)
}

/// Of all its threads, those that have ended too.
pub fn process_cpu_time() -> Nanos {
    read(ClockId::ProcessCPUTime)
}

fn read(clock: ClockId) -> Nanos {
    let time = clock_gettime(clock);
    Nanos(time.tv_sec as f64 * 1e9 + time.tv_nsec as f64)
}

/// Returns the allocator that is in force, which is `System` for `Auto` and wherever there is no glibc.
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

/// glibc maps a block of this size or more afresh for every use, in any program and however long it has run.
pub const ALWAYS_MAPPED: usize = 32 << 20;

/// Has malloc keep all the freed memory that a plain program might keep. Returns whether it can.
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

/// Has the program start at the same addresses every time. Docker's default profile refuses, which
/// leaves them random.
#[cfg(target_os = "linux")]
pub fn fix_addresses(command: &mut Command) {
    const ONLY_ASK: libc::c_ulong = 0xffff_ffff;
    let fix = || {
        // SAFETY: these are system calls that take no pointers.
        unsafe { libc::personality((libc::personality(ONLY_ASK) | libc::ADDR_NO_RANDOMIZE) as libc::c_ulong) };
        Ok(())
    };
    // SAFETY: `fix` neither allocates nor locks.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, fix) };
}

#[cfg(not(target_os = "linux"))]
pub fn fix_addresses(_: &mut Command) {}

/// C's standard output holds back what is printed to a pipe.
pub fn flush_output() {
    // SAFETY: null means every open stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// How often this thread has left its CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Switches {
    pub voluntary: i64,
    pub preempted: i64,
}

/// What a thread spent away from a run on purpose, within the run's timer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Absence {
    pub wall: Nanos,
    pub cpu: Nanos,
    pub switches: Switches,
}

/// Off Linux these are the whole process's, and not every kind of blocking counts.
pub fn switches() -> Switches {
    #[cfg(target_os = "linux")]
    const WHO: i32 = libc::RUSAGE_THREAD;
    #[cfg(not(target_os = "linux"))]
    const WHO: i32 = libc::RUSAGE_SELF;
    let usage = usage_of(WHO);
    Switches { voluntary: usage.ru_nvcsw, preempted: usage.ru_nivcsw }
}

/// Of all its threads so far, without those that read a disk.
pub fn page_faults() -> u64 {
    usage_of(libc::RUSAGE_SELF).ru_minflt as u64
}

fn usage_of(who: i32) -> libc::rusage {
    // SAFETY: all zeros is a valid rusage, and getrusage writes only to it.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    }
}

/// The child's id in the parent, and `None` in the child, whose temporary folder is then `scratch`.
/// It refuses if there are other threads, whose locks the child would find held for ever.
pub fn fork(scratch: Option<&Path>) -> io::Result<Option<i32>> {
    if std::fs::read_dir("/proc/self/task")?.count() != 1 {
        return Err(io::Error::other("the program has started threads"));
    }
    flush_output();
    // SAFETY: there is no other thread, here or in the child.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            scratch.into_iter().for_each(|folder| unsafe { std::env::set_var("TMPDIR", folder) });
            Ok(None)
        }
        child => Ok(Some(child)),
    }
}

/// malloc's accounts in bytes, each modulo 2³². The exact `mallinfo2` is too new for some glibc.
#[derive(Clone, Copy)]
pub struct Heap {
    pub in_use: u32,
    pub free: u32,
}

/// `None` without glibc.
pub fn heap() -> Option<Heap> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: it only reads malloc's own accounts.
        let accounts = unsafe { libc::mallinfo() };
        Some(Heap { in_use: accounts.uordblks.wrapping_add(accounts.hblkhd) as u32, free: accounts.fordblks as u32 })
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    None
}

/// Has malloc give its free pages back to the system.
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0)
    };
}
