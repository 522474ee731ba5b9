//! When a routine passed each mark, by the host's clock.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use crate::backend::Activity;
use crate::backend::marks::TapeEntry;
use crate::quantity::Nanos;
use crate::system::process::thread_cpu_time;

/// The thread's CPU clock costs a system call, so only long stretches pay for it. A preemption
/// makes its stretch long.
const LONG_STRETCH: Duration = Duration::from_micros(200);

struct Passing {
    mark: usize,
    at: Instant,
    /// The thread's CPU time, where the stretch that ends here was long.
    cpu: Option<Nanos>,
}

thread_local!(static TAPE: RefCell<Vec<Passing>> = const { RefCell::new(Vec::new()) });

/// Empties the tape, outside the timer. Its first entry only anchors the CPU clock.
pub fn rewind() {
    TAPE.with_borrow_mut(|tape| {
        tape.clear();
        let cpu = Some(thread_cpu_time());
        tape.push(Passing { mark: 0, at: Instant::now(), cpu });
    });
}

pub fn pass(mark: usize) {
    TAPE.with_borrow_mut(|tape| {
        let at = Instant::now();
        if tape.last().is_some_and(|last| at - last.at > LONG_STRETCH) {
            let cpu = Some(thread_cpu_time());
            // Reading that clock can itself be the moment of a preemption.
            tape.push(Passing { mark, at: Instant::now(), cpu });
        } else {
            tape.push(Passing { mark, at, cpu: None });
        }
    });
}

/// The stretches between the marks passed since `rewind`.
pub fn read() -> Vec<TapeEntry> {
    TAPE.with_borrow(|tape| stretches(tape))
}

fn stretches(tape: &[Passing]) -> Vec<TapeEntry> {
    let mut checked = (tape[0].at, tape[0].cpu.unwrap_or_default());
    let stretch = |(from, to): (&Passing, &Passing)| {
        let time = Nanos::from(to.at - from.at);
        let off_cpu = to.cpu.map_or(Nanos::ZERO, |cpu| {
            let (then, cpu_then) = std::mem::replace(&mut checked, (to.at, cpu));
            Nanos::from(to.at - then).less(cpu - cpu_then).min(time)
        });
        TapeEntry { mark: from.mark, starts_at_mark: true, activity: Activity::Other, time, off_cpu }
    };
    tape.iter().zip(&tape[1..]).map(stretch).skip(1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_off_the_cpu_goes_to_the_long_stretch_that_had_it() {
        let start = Instant::now();
        let passing = |(mark, micros, cpu): (usize, u64, Option<f64>)| Passing {
            mark,
            at: start + Duration::from_micros(micros),
            cpu: cpu.map(Nanos::micros),
        };
        let tape = [(0, 0, Some(0.0)), (0, 5, None), (3, 15, None), (5, 4015, Some(1015.0)), (0, 4515, Some(1515.0))];
        let read: Vec<_> =
            stretches(&tape.map(passing)).iter().map(|it| (it.mark, it.time.0 / 1e3, it.off_cpu.0 / 1e3)).collect();
        assert_eq!(read, [(0, 10.0, 0.0), (3, 4000.0, 3000.0), (5, 500.0, 0.0)]);
    }
}
