//! Reads the kernel's counters for this thread and this process: CPU time, context switches and page faults. A worker
//! reads them before and after a run. Comparing them with the wall clock shows whether the run had to wait for a CPU.
#![allow(unsafe_code)]

use rustix::time::{ClockId, clock_gettime};

use crate::quantity::Nanos;

/// Returns the CPU time that this thread has used so far.
pub fn thread_cpu_time() -> Nanos {
    read_clock(ClockId::ThreadCPUTime)
}

/// Returns the CPU time that all the threads of this process have used so far, including those that have ended.
pub fn process_cpu_time() -> Nanos {
    read_clock(ClockId::ProcessCPUTime)
}

fn read_clock(clock: ClockId) -> Nanos {
    let time = clock_gettime(clock);
    Nanos(time.tv_sec as f64 * 1e9 + time.tv_nsec as f64)
}

/// Counts of context switches, which are the occasions on which a thread left its CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContextSwitches {
    /// The thread slept or blocked.
    pub voluntary: i64,
    /// The scheduler gave the CPU to another thread.
    pub preempted: i64,
}

/// Returns this thread's context switches so far. On systems other than Linux they are those of the whole process, and
/// not every kind of blocking is counted.
pub fn context_switches() -> ContextSwitches {
    #[cfg(target_os = "linux")]
    const WHO: i32 = libc::RUSAGE_THREAD;
    #[cfg(not(target_os = "linux"))]
    const WHO: i32 = libc::RUSAGE_SELF;
    let usage = usage_of(WHO);
    ContextSwitches { voluntary: usage.ru_nvcsw, preempted: usage.ru_nivcsw }
}

/// Returns the page faults of all this process's threads so far, without those that had to read a disk.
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
