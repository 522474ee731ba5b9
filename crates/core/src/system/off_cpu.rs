//! Finds when this thread was off its CPU, for a runtime whose profiler reads only the wall clock.
//!
//! A timer's signal reads both clocks. One that falls due during a wait is handled as soon as that ends, so a long
//! wait's end is known, and the difference between the clocks is its length.

use std::cell::RefCell;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::time::Instant;

use super::process::thread_cpu_time;
use super::thread_timer::ThreadTimer;
use crate::quantity::Nanos;

const PERIOD: Nanos = Nanos::micros(1000.0);
/// A shorter wait could have been anywhere within the period.
const SHORTEST: Nanos = Nanos::micros(150.0);
const MOST_ABSENCES: usize = 1 << 16;

struct Watch {
    began: Instant,
    /// The wall clock's time since then and the CPU clock's, at the last look.
    last: (Nanos, Nanos),
    absences: Vec<Range<Nanos>>,
}

// With no destructor and a constant start, it is plain memory that a handler may use.
thread_local!(static WATCH: ManuallyDrop<RefCell<Option<Watch>>> = const { ManuallyDrop::new(RefCell::new(None)) });

/// Call this on coming back from a wait that may be shorter than the period. It never allocates.
pub fn look() {
    WATCH.with(|watch| {
        if let Ok(mut watch) = watch.try_borrow_mut()
            && let Some(Watch { began, last, absences }) = &mut *watch
        {
            // Reading the CPU clock can itself be the moment of a preemption.
            let (cpu, now) = (thread_cpu_time(), Nanos::from(began.elapsed()));
            let absent = (now - last.0) - (cpu - last.1);
            if absent > SHORTEST && absences.len() < absences.capacity() {
                absences.push(now - absent..now);
            }
            *last = (now, cpu);
        }
    });
}

extern "C" fn handle(_: libc::c_int) {
    look();
}

pub struct OffCpuWatch {
    alarm: ThreadTimer,
    /// Lent to the handler for each run.
    room: Vec<Range<Nanos>>,
}

impl OffCpuWatch {
    pub fn new() -> io::Result<Self> {
        Ok(Self { alarm: ThreadTimer::new(1, handle)?, room: Vec::with_capacity(MOST_ABSENCES) })
    }

    /// Also returns the absences, from the start of `work`.
    pub fn during<T>(&mut self, work: impl FnOnce() -> T) -> (T, Vec<Range<Nanos>>) {
        let (last, absences) = ((Nanos::ZERO, thread_cpu_time()), std::mem::take(&mut self.room));
        WATCH.with(|watch| watch.replace(Some(Watch { began: Instant::now(), last, absences })));
        self.alarm.ring(PERIOD, PERIOD);
        let result = work();
        self.alarm.ring(Nanos::ZERO, Nanos::ZERO);
        look();
        self.room = WATCH.with(|watch| watch.take()).map(|watch| watch.absences).unwrap_or_default();
        (result, self.room.drain(..).collect())
    }
}

impl Drop for OffCpuWatch {
    fn drop(&mut self) {
        self.alarm.delete();
    }
}

#[test]
fn a_sleep_is_found_and_work_is_not_taken_for_one() {
    let work = || {
        let start = thread_cpu_time();
        while thread_cpu_time() - start < Nanos(20e6) {}
        std::thread::sleep(std::time::Duration::from_millis(50));
    };
    let (start, ((), absences)) = (Instant::now(), OffCpuWatch::new().unwrap().during(work));
    let absent: Nanos = absences.iter().map(|absence| absence.end - absence.start).sum();
    assert!(absent > Nanos(5e6) && Nanos::from(start.elapsed()) - absent > Nanos(2e6), "{absences:?}");
}
