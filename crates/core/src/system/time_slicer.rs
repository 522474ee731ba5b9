//! Makes the candidate's worker and the baseline's worker take short turns on one CPU while each makes a run. Both runs
//! then meet the same machine drift, which makes their ratio far steadier.
//! "Time slices" in docs/internals/method.md has the method.
//!
//! A timer's signal interrupts the run at the end of each turn. Its handler sends a byte down a socket to the other
//! worker, and blocks until a byte comes back.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{Ordering, compiler_fence};
use std::time::Instant;

use super::cpu_usage::{context_switches, thread_cpu_time};
use super::off_cpu;
use super::thread_timer::{ThreadTimer, TimerUse};
use super::time_slices::{HandOverCost, TimeSlices};
use crate::quantity::{Fraction, Nanos};

/// A turn that has less than this left counts as over.
const SHORTEST_TURN: Nanos = Nanos::micros(50.0);
/// The length of a turn of a worker whose run has ended. It is long enough that the other worker's tape reads its CPU
/// clock afterwards, and so sees the gap.
const IDLE_TURN: Nanos = Nanos::micros(250.0);
/// The size of the buffer that an idle worker copies, which is more than a core's own caches hold.
const CACHE_FILLER_BYTES: usize = 4 << 20;

/// The message that hands the CPU over.
const YOUR_TURN: u8 = b'>';
/// The message that hands the CPU over and says that the sender's run has ended.
const FINISHED: u8 = b'.';

/// What the signal handler knows of the run that is under way.
#[derive(Clone, Copy)]
struct SlicedRun {
    socket: libc::c_int,
    timer: ThreadTimer,
    /// The CPU time of a whole turn.
    slice: Nanos,
    /// The thread's CPU time at which the current turn ends.
    ends_at: Nanos,
    /// The thread's count of voluntary context switches when the current turn began.
    voluntary_switches: i64,
    other_has_finished: bool,
    /// The cost of the hand-overs so far.
    absence: HandOverCost,
}

// This has no destructor and a constant initialiser, so it is plain memory that a signal handler may use.
thread_local!(static SLICED_RUN: Cell<Option<SlicedRun>> = const { Cell::new(None) });

impl SlicedRun {
    /// Sets the timer to interrupt the run once, after `time`. Zero cancels it.
    fn interrupt_in(&self, time: Nanos) {
        self.timer.set(time, Nanos::ZERO);
    }

    /// Gives the other worker its turn, and waits for that to end. Returns whether the other worker is still there.
    fn hand_over(&mut self) -> bool {
        let mut token = YOUR_TURN;
        // SAFETY: both calls use one byte of `token`.
        let answered = unsafe {
            libc::send(self.socket, (&raw const token).cast(), 1, libc::MSG_NOSIGNAL) == 1
                && libc::read(self.socket, (&raw mut token).cast(), 1) == 1
        };
        self.other_has_finished |= token == FINISHED;
        answered
    }

    /// Ends the current turn if it has had its CPU time, and sets the timer again.
    fn on_signal(&mut self) {
        let cpu = thread_cpu_time();
        let before = context_switches();
        if before.voluntary != self.voluntary_switches {
            // The model has slept or blocked. Further signals could cut that short, so it runs on alone.
            return;
        }
        // The timer follows the wall clock, and another process may have had the CPU for part of the turn.
        if self.ends_at - cpu > SHORTEST_TURN {
            return self.interrupt_in(self.ends_at - cpu);
        }
        let handed_over_at = Instant::now();
        let other_is_there = self.hand_over();
        off_cpu::check_clocks();
        let cpu_now = thread_cpu_time();
        let after = context_switches();
        self.absence.wall += handed_over_at.elapsed().into();
        self.absence.cpu += cpu_now - cpu;
        self.absence.switches.voluntary += after.voluntary - before.voluntary;
        self.absence.switches.preempted += after.preempted - before.preempted;
        self.ends_at = self.ends_at + (cpu_now - cpu) + self.slice;
        self.voluntary_switches = after.voluntary;
        if other_is_there {
            self.interrupt_in((self.ends_at - cpu_now).max(SHORTEST_TURN));
        }
    }
}

extern "C" fn handle_signal(_: libc::c_int) {
    if let Some(mut run) = SLICED_RUN.get() {
        // SAFETY: it is this thread's errno, which the interrupted code may be about to read.
        let errno = unsafe { *libc::__errno_location() };
        run.on_signal();
        SLICED_RUN.set(Some(run));
        unsafe { *libc::__errno_location() = errno };
    }
}

/// One worker's end of the time slicing. For each pair of runs, call `await_turn`, `share` and `finish` in that order.
/// Dropping it lets the other worker run on alone.
pub struct TimeSlicer {
    socket: UnixStream,
    timer: ThreadTimer,
    cache_filler: Vec<u8>,
    other_has_finished: bool,
}

impl TimeSlicer {
    /// Creates a time slicer for the calling thread. The other worker has the other end of `socket`.
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        let timer = ThreadTimer::new(TimerUse::TimeSlicer, handle_signal)?;
        let cache_filler = vec![1; CACHE_FILLER_BYTES];
        Ok(Self { socket: socket.into(), timer, cache_filler, other_has_finished: false })
    }

    /// Waits for a message. A worker that has gone away counts as one that has finished.
    fn receive(&mut self) {
        let mut token = [FINISHED];
        let _ = self.socket.read_exact(&mut token);
        self.other_has_finished |= token == [FINISHED];
    }

    fn send(&mut self, token: u8) {
        let _ = self.socket.write_all(&[token]);
    }

    /// Returns when both workers are ready and it is this one's turn. `leads` says whether it has the first turn.
    pub fn await_turn(&mut self, leads: bool) {
        self.other_has_finished = false;
        if !leads {
            self.send(YOUR_TURN);
        }
        self.receive();
    }

    /// Does `work` in turns. Returns its result, and what the other worker's turns added to its measurements.
    pub fn run_in_slices<T>(&mut self, slices: TimeSlices, work: impl FnOnce() -> T) -> (T, HandOverCost) {
        // The worker that is ahead pays for fetching the code that both run. Giving the first worker only half a turn
        // makes the two overtake each other, so that they share this cost.
        let first_turn = slices.length * Fraction(if slices.leads { 0.5 } else { 1.0 });
        let run = SlicedRun {
            socket: self.socket.as_raw_fd(),
            timer: self.timer,
            slice: slices.length,
            ends_at: thread_cpu_time() + first_turn,
            voluntary_switches: context_switches().voluntary,
            other_has_finished: self.other_has_finished,
            absence: HandOverCost::default(),
        };
        SLICED_RUN.set(Some(run));
        compiler_fence(Ordering::SeqCst);
        run.interrupt_in(first_turn);
        let result = work();
        // The timer is cancelled twice, because a signal that is already due is handled during the first call and may
        // set the timer once more.
        (0..2).for_each(|_| run.interrupt_in(Nanos::ZERO));
        compiler_fence(Ordering::SeqCst);
        let run = SLICED_RUN.take().unwrap_or(run);
        self.other_has_finished = run.other_has_finished;
        (result, run.absence)
    }

    /// Returns when both runs have ended. Until then this worker uses its turns to displace the caches. Otherwise the
    /// slower run would do its extra work undisturbed, and a slowdown would read smaller than it is.
    pub fn finish(&mut self) {
        self.send(FINISHED);
        while !self.other_has_finished {
            self.receive();
            if !self.other_has_finished {
                let start = Instant::now();
                while Nanos::from(start.elapsed()) < IDLE_TURN {
                    std::hint::black_box(&mut self.cache_filler)
                        .copy_within(..CACHE_FILLER_BYTES / 2, CACHE_FILLER_BYTES / 2);
                }
                self.send(YOUR_TURN);
            }
        }
    }
}

impl Drop for TimeSlicer {
    fn drop(&mut self) {
        self.timer.delete();
    }
}
