//! Which CPU a thread runs on. Only Linux says, and lets it choose.

use rustix::process::Pid;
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

/// Holds threads to their CPUs until it is dropped.
pub struct Pinned {
    /// `None` is this one.
    threads: Vec<Option<Pid>>,
    usable: Vec<usize>,
}

/// Puts this thread on `cpu` and its `helpers` on the next ones, as far as there are any.
pub fn pin_to(cpu: usize, helpers: &[Pid]) -> Pinned {
    let usable = usable_cpus();
    let cpus = usable.iter().filter(|it| **it >= cpu).chain(usable.iter().filter(|it| **it < cpu));
    let threads = std::iter::once(None).chain(helpers.iter().copied().map(Some));
    let threads =
        threads.zip(cpus).inspect(|(thread, cpu)| allow(*thread, &[**cpu])).map(|(thread, _)| thread).collect();
    Pinned { threads, usable }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.threads.iter().for_each(|thread| allow(*thread, &self.usable));
    }
}

/// A refusal only leaves a comparison noisier.
#[cfg(target_os = "linux")]
fn allow(thread: Option<Pid>, cpus: &[usize]) {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|cpu| set.set(*cpu));
    let _ = sched_setaffinity(thread, &set);
}

#[cfg(not(target_os = "linux"))]
fn allow(_: Option<Pid>, _: &[usize]) {}
