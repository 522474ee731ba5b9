//! Reads and chooses the CPU that a thread runs on, which only Linux allows.
//!
//! The CPUs of a shared machine differ in speed from moment to moment, so both runs of a pair are put on the same one.

use std::path::Path;

use rustix::process::Pid;
#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

pub fn current_cpu() -> Option<usize> {
    #[cfg(target_os = "linux")]
    return Some(sched_getcpu()).filter(|cpu| *cpu < CpuSet::MAX_CPU);
    #[cfg(not(target_os = "linux"))]
    None
}

/// Lists the CPUs that this thread may run on.
pub fn usable_cpus() -> Vec<usize> {
    #[cfg(target_os = "linux")]
    if let Ok(usable) = sched_getaffinity(None) {
        return (0..CpuSet::MAX_CPU).filter(|cpu| usable.is_set(*cpu)).collect();
    }
    Vec::new()
}

/// Holds threads to their CPUs until it is dropped.
pub struct Pinned {
    /// `None` stands for the calling thread.
    threads: Vec<Option<Pid>>,
    usable: Vec<usize>,
}

/// Puts this thread on `cpu`.
pub fn pin_to(cpu: usize) -> Pinned {
    let usable = usable_cpus();
    allow(None, &[cpu]);
    Pinned { threads: vec![None], usable }
}

/// Puts each of `helpers` that is still there on one of the CPUs after `cpu`, as far as there are any.
pub fn pin_beside(cpu: usize, helpers: &[Pid]) -> Pinned {
    let usable = if helpers.is_empty() { Vec::new() } else { usable_cpus() };
    let cpus = usable.iter().filter(|it| **it > cpu).chain(usable.iter().filter(|it| **it < cpu));
    let is_there = |thread: &&Pid| Path::new(&format!("/proc/self/task/{}", thread.as_raw_nonzero())).exists();
    let places: Vec<(&Pid, &usize)> = helpers.iter().filter(is_there).zip(cpus).collect();
    places.iter().for_each(|(thread, cpu)| allow(Some(**thread), &[**cpu]));
    Pinned { threads: places.iter().map(|(thread, _)| Some(**thread)).collect(), usable }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.threads.iter().for_each(|thread| allow(*thread, &self.usable));
    }
}

/// Restricts a thread to `cpus`. A refusal is ignored, since it only leaves a comparison noisier.
#[cfg(target_os = "linux")]
fn allow(thread: Option<Pid>, cpus: &[usize]) {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|cpu| set.set(*cpu));
    let _ = sched_setaffinity(thread, &set);
}

#[cfg(not(target_os = "linux"))]
fn allow(_: Option<Pid>, _: &[usize]) {}
