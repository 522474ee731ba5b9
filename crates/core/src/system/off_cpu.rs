//! Finds the intervals in which this thread was off its CPU during a run. ONNX Runtime's profiler reads only the wall
//! clock, so without these a preemption would be blamed on the kernel in which it fell.
//!
//! A timer's signal reads both the wall clock and the thread's CPU clock every millisecond. A signal that falls due
//! during a wait is handled as soon as the wait ends. So the end of a long wait is known, and the difference between
//! the two clocks is its length.

use std::cell::RefCell;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::time::Instant;

use super::cpu_usage::thread_cpu_time;
use super::thread_timer::{ThreadTimer, TimerUse};
use crate::quantity::Nanos;

/// The time between two signals.
const PERIOD: Nanos = Nanos::micros(1000.0);
/// A wait that is shorter than this is ignored, since it could have been anywhere within the period.
const SHORTEST_WAIT: Nanos = Nanos::micros(150.0);
/// The number of waits that one run can record. The signal handler cannot allocate room for more.
const MOST_WAITS: usize = 1 << 16;

/// What the signal handler knows of the run that is under way.
struct WatchedRun {
    began: Instant,
    /// The wall-clock time since `began`, at the last check.
    last_wall: Nanos,
    /// The thread's CPU time at the last check.
    last_cpu: Nanos,
    waits: Vec<Range<Nanos>>,
}

// This has no destructor and a constant initialiser, so it is plain memory that a signal handler may use.
thread_local!(static WATCHED: ManuallyDrop<RefCell<Option<WatchedRun>>> = const { ManuallyDrop::new(RefCell::new(None)) });

/// Records a wait if the two clocks have drifted apart since the last check. Call it also on coming back from a known
/// wait that may be shorter than the period. It never allocates.
pub(super) fn check_clocks() {
    WATCHED.with(|watched| {
        if let Ok(mut watched) = watched.try_borrow_mut()
            && let Some(run) = &mut *watched
        {
            // The thread may be preempted while it reads its CPU clock, so the wall clock is read second.
            let cpu = thread_cpu_time();
            let now = Nanos::from(run.began.elapsed());
            let off_cpu = (now - run.last_wall) - (cpu - run.last_cpu);
            if off_cpu > SHORTEST_WAIT && run.waits.len() < run.waits.capacity() {
                run.waits.push(now - off_cpu..now);
            }
            run.last_wall = now;
            run.last_cpu = cpu;
        }
    });
}

extern "C" fn handle_signal(_: libc::c_int) {
    check_clocks();
}

/// Watches the thread that created it.
pub struct OffCpuWatch {
    timer: ThreadTimer,
    /// An empty list with room for `MOST_WAITS`, which is lent to the signal handler for each run.
    buffer: Vec<Range<Nanos>>,
}

impl OffCpuWatch {
    pub fn new() -> io::Result<Self> {
        let timer = ThreadTimer::new(TimerUse::OffCpuWatch, handle_signal)?;
        Ok(Self { timer, buffer: Vec::with_capacity(MOST_WAITS) })
    }

    /// Does `work`. Returns its result, and the intervals in which the thread was off its CPU, as times since the start
    /// of `work`.
    pub fn during<T>(&mut self, work: impl FnOnce() -> T) -> (T, Vec<Range<Nanos>>) {
        let last_cpu = thread_cpu_time();
        let waits = std::mem::take(&mut self.buffer);
        let run = WatchedRun { began: Instant::now(), last_wall: Nanos::ZERO, last_cpu, waits };
        WATCHED.with(|watched| watched.replace(Some(run)));
        self.timer.set(PERIOD, PERIOD);
        let result = work();
        self.timer.set(Nanos::ZERO, Nanos::ZERO);
        check_clocks();
        self.buffer = WATCHED.with(|watched| watched.take()).map(|run| run.waits).unwrap_or_default();
        (result, self.buffer.drain(..).collect())
    }
}

impl Drop for OffCpuWatch {
    fn drop(&mut self) {
        self.timer.delete();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_is_found_and_work_is_not_taken_for_one() {
        let work = || {
            let start = thread_cpu_time();
            while thread_cpu_time() - start < Nanos(20e6) {}
            std::thread::sleep(std::time::Duration::from_millis(50));
        };
        let start = Instant::now();
        let ((), absences) = OffCpuWatch::new().unwrap().during(work);
        let absent: Nanos = absences.iter().map(|absence| absence.end - absence.start).sum();
        assert!(absent > Nanos(5e6) && Nanos::from(start.elapsed()) - absent > Nanos(2e6), "{absences:?}");
    }
}
