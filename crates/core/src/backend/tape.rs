//! Times the layers of a routine or a Python model by reading the clock at each mark, where a layer begins or resumes.
//! The log of those readings is the *tape*, and each thread has its own. The tape also finds the time that the thread
//! spent off its CPU, so that a preemption is not blamed on the layer in which it fell.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use crate::backend::instrumentation::Activity;
use crate::backend::marks::TapeEntry;
use crate::quantity::Nanos;
use crate::system::cpu_usage::thread_cpu_time;

/// Reading the thread's CPU clock costs a system call, so it is read only after an interval that is longer than this.
/// No preemption is missed that way, since a preemption makes its interval long.
const LONG_INTERVAL: Duration = Duration::from_micros(200);

/// The clocks at the moment when a mark was passed.
struct Reading {
    mark: usize,
    at: Instant,
    /// The thread's CPU time, if the interval that ends here was long.
    cpu: Option<Nanos>,
}

thread_local!(static TAPE: RefCell<Vec<Reading>> = const { RefCell::new(Vec::new()) });

/// Empties the tape, outside the timer. The new tape's first reading only gives the CPU clock a starting point.
pub fn rewind() {
    TAPE.with_borrow_mut(|tape| {
        tape.clear();
        let cpu = Some(thread_cpu_time());
        tape.push(Reading { mark: 0, at: Instant::now(), cpu });
    });
}

/// Appends a mark to this thread's tape.
#[inline]
pub fn record_mark(mark: usize) {
    TAPE.with_borrow_mut(|tape| {
        let at = Instant::now();
        if tape.last().is_some_and(|last| at - last.at > LONG_INTERVAL) {
            let cpu = Some(thread_cpu_time());
            // The thread may be preempted during that system call, so the wall clock is read again.
            tape.push(Reading { mark, at: Instant::now(), cpu });
        } else {
            tape.push(Reading { mark, at, cpu: None });
        }
    });
}

/// Returns the intervals between the marks that have been passed since `rewind`.
pub fn read() -> Vec<TapeEntry> {
    TAPE.with_borrow(|tape| intervals(tape))
}

fn intervals(tape: &[Reading]) -> Vec<TapeEntry> {
    // These are the two clocks at the last reading that had both.
    let mut checked_at = tape[0].at;
    let mut checked_cpu = tape[0].cpu.unwrap_or_default();
    let interval = |(from, to): (&Reading, &Reading)| {
        let time = Nanos::from(to.at - from.at);
        let mut off_cpu = Nanos::ZERO;
        if let Some(cpu) = to.cpu {
            off_cpu = Nanos::from(to.at - checked_at).saturating_sub(cpu - checked_cpu).min(time);
            checked_at = to.at;
            checked_cpu = cpu;
        }
        TapeEntry { mark: from.mark, starts_at_mark: true, activity: Activity::Other, time, off_cpu }
    };
    // The first interval lies between `rewind` and the start of the run.
    tape.iter().zip(&tape[1..]).map(interval).skip(1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_off_the_cpu_goes_to_the_long_interval_that_had_it() {
        let start = Instant::now();
        let reading = |(mark, micros, cpu): (usize, u64, Option<f64>)| Reading {
            mark,
            at: start + Duration::from_micros(micros),
            cpu: cpu.map(Nanos::micros),
        };
        let tape = [(0, 0, Some(0.0)), (0, 5, None), (3, 15, None), (5, 4015, Some(1015.0)), (0, 4515, Some(1515.0))];
        let read: Vec<_> =
            intervals(&tape.map(reading)).iter().map(|it| (it.mark, it.time.0 / 1e3, it.off_cpu.0 / 1e3)).collect();
        assert_eq!(read, [(0, 10.0, 0.0), (3, 4000.0, 3000.0), (5, 500.0, 0.0)]);
    }
}
