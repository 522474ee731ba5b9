//! Reads the Linux kernel's accounts of this process's threads: how long each has run, how long it has waited for a
//! CPU, and how much memory the process holds.
//!
//! Not every system keeps these. [`ThreadAccounts`] says which this one does, so that a missing account is never read
//! as no waiting.

use std::cell::Cell;
use std::cmp::Reverse;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::cpu_usage::{context_switches, thread_cpu_time};
use super::malloc::heap;
use super::stolen_time;
use crate::quantity::Nanos;

pub const THIS_THREAD: &str = "/proc/thread-self";

/// What this system tells of a thread's time off its CPU. What it does not tell counts as the model's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadAccounts {
    /// Whether a thread's CPU clock is fine, and it is told of every time that it blocks. Some sandboxes
    /// advance the clock only every few milliseconds.
    pub blocking: bool,
    /// Whether the kernel counts the time that a thread waits in the run queue.
    pub run_queue: bool,
}

impl ThreadAccounts {
    /// Finds out by trying, which takes a fraction of a millisecond.
    pub fn of_this_system() -> Self {
        let before = context_switches().voluntary;
        std::thread::sleep(Duration::from_micros(200));
        let counts_blocking = cfg!(target_os = "linux") && context_switches().voluntary > before;
        let has_fine_clock = [(); 4].map(|()| thread_cpu_time()).is_sorted_by(|earlier, later| earlier < later);
        Self {
            blocking: counts_blocking && has_fine_clock,
            // A kernel that keeps no such account shows zeros.
            run_queue: scheduled(&schedstat(Path::new(THIS_THREAD))).running > Nanos::ZERO,
        }
    }

    /// Names the kinds of waiting that this system does not tell, and that therefore count as the model's time.
    pub fn missing(self) -> impl Iterator<Item = &'static str> {
        let stolen = stolen_time::is_left_out_of_cpu_clock();
        let all = [(self.blocking, "blocking"), (self.run_queue, "run-queue delay"), (stolen, "stolen time")];
        all.into_iter().filter(|(is_kept, _)| !is_kept).map(|(_, name)| name)
    }
}

/// Lists the folders in `/proc` of this process's threads, except the calling one.
pub fn other_threads() -> impl Iterator<Item = PathBuf> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten().map(|task| task.path());
    threads.filter(|it| it.canonicalize().ok() != Path::new(THIS_THREAD).canonicalize().ok())
}

pub fn schedstat(thread: &Path) -> Option<File> {
    File::open(thread.join("schedstat")).ok()
}

/// Returns the other threads that have run most, which are those of the thread pool in use.
pub fn busiest_helpers(count: usize) -> Vec<Pid> {
    let by_work =
        other_threads().sorted_by_cached_key(|thread| Reverse(scheduled(&schedstat(thread)).running.0 as u64));
    by_work.filter_map(|thread| Pid::from_raw(thread.file_name()?.to_str()?.parse().ok()?)).take(count).collect()
}

/// The time that some threads have spent on a CPU, and waiting for one.
#[derive(Default)]
pub struct Scheduled {
    pub running: Nanos,
    pub queued: Nanos,
}

/// Sums the accounts of these threads.
pub fn scheduled<'a>(schedstats: impl IntoIterator<Item = &'a File>) -> Scheduled {
    let read = |file: &File| {
        let mut line = [0; 80];
        let length = file.read_at(&mut line, 0).ok()?;
        let mut figures = std::str::from_utf8(&line[..length]).ok()?.split(' ').map(|it| it.parse().ok().map(Nanos));
        Some(Scheduled { running: figures.next()??, queued: figures.next()?? })
    };
    schedstats.into_iter().filter_map(read).fold(Default::default(), |sum: Scheduled, one| Scheduled {
        running: sum.running + one.running,
        queued: sum.queued + one.queued,
    })
}

/// The most bytes that this process has been seen to hold, without mapped files and the holes in its heap.
/// The kernel's own peak would be that of loading.
pub struct PeakResident {
    statm: Option<File>,
    pages: Cell<u64>,
    bytes: Cell<u64>,
}

impl PeakResident {
    pub fn from_now() -> Self {
        Self { statm: File::open("/proc/self/statm").ok(), pages: Cell::new(0), bytes: Cell::new(0) }
    }

    pub fn read(&self) -> Option<u64> {
        let mut line = [0; 80];
        let length = self.statm.as_ref()?.read_at(&mut line, 0).ok()?;
        let figures = std::str::from_utf8(&line[..length]).ok()?.split(' ').skip(1).flat_map(str::parse::<u64>);
        let pages = figures.take(2).collect_tuple().map(|(resident, of_files)| resident.saturating_sub(of_files))?;
        // Asking malloc takes its locks, so that waits for a new peak.
        if pages > self.pages.get() {
            let in_use =
                (pages * rustix::param::page_size() as u64).saturating_sub(heap().map_or(0, |heap| heap.free.into()));
            self.pages.set(pages);
            self.bytes.set(self.bytes.get().max(in_use));
        }
        Some(self.bytes.get())
    }
}
