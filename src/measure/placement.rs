//! Which CPU a thread runs on. Only Linux says, and lets it choose.

#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

pub fn current_cpu() -> Option<usize> {
    #[cfg(target_os = "linux")]
    return Some(sched_getcpu()).filter(|cpu| *cpu < CpuSet::MAX_CPU);
    #[cfg(not(target_os = "linux"))]
    None
}

/// Those that this thread may run on.
pub fn usable_cpus() -> Vec<usize> {
    #[cfg(target_os = "linux")]
    if let Ok(usable) = sched_getaffinity(None) {
        return (0..CpuSet::MAX_CPU).filter(|cpu| usable.is_set(*cpu)).collect();
    }
    Vec::new()
}

/// It does not stay pinned, or the threads that a model starts would be too. A move that is
/// refused only leaves a comparison noisier.
#[cfg(target_os = "linux")]
pub fn move_to(cpu: usize) {
    if let Some(usable) = (sched_getcpu() != cpu).then(|| sched_getaffinity(None).ok()).flatten() {
        let mut only = CpuSet::new();
        only.set(cpu);
        let _ = sched_setaffinity(None, &only).and_then(|()| sched_setaffinity(None, &usable));
    }
}

#[cfg(not(target_os = "linux"))]
pub fn move_to(_: usize) {}
