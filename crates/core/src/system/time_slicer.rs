//! Two processes on one CPU take turns within their runs: "Pairs" in docs/method.md. A timer's
//! signal interrupts the run, and its handler passes a byte down a socket and waits for one back.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{Ordering, compiler_fence};
use std::time::Instant;

use super::process::{Absence, switches, thread_cpu_time};
use super::thread_timer::ThreadTimer;
use super::time_slices::TimeSlices;
use crate::quantity::{Fraction, Nanos};

/// A turn with less than this left is over.
const SCRAP: Nanos = Nanos::micros(50.0);
/// Long enough that the other side's tape reads its CPU clock afterwards.
const IDLE_TURN: Nanos = Nanos::micros(250.0);
/// More than a core's own caches hold.
const BALLAST_BYTES: usize = 4 << 20;

const YOUR_TURN: u8 = b'>';
const FINISHED: u8 = b'.';

/// What the handler knows of the run in hand.
#[derive(Clone, Copy)]
struct Turn {
    socket: libc::c_int,
    timer: ThreadTimer,
    slice: Nanos,
    /// The thread's CPU time at which the turn ends, and its voluntary switches when the turn began.
    ends_at: Nanos,
    voluntary: i64,
    other_has_finished: bool,
    absence: Absence,
}

// With no destructor and a constant start, it is plain memory that a handler may use.
thread_local!(static TURN: Cell<Option<Turn>> = const { Cell::new(None) });

impl Turn {
    fn ring_in(&self, time: Nanos) {
        self.timer.ring(time, Nanos::ZERO);
    }

    /// Whether the other side is still there.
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

    fn on_signal(&mut self) {
        let (cpu, before) = (thread_cpu_time(), switches());
        if before.voluntary != self.voluntary {
            // The model has slept or blocked. Further signals could cut that short, so it runs on alone.
            return;
        }
        // The timer follows the wall clock, and a neighbour may have had part of the turn.
        if self.ends_at - cpu > SCRAP {
            return self.ring_in(self.ends_at - cpu);
        }
        let left = Instant::now();
        let is_there = self.hand_over();
        super::off_cpu::look();
        let (cpu_now, after) = (thread_cpu_time(), switches());
        self.absence.wall += left.elapsed().into();
        self.absence.cpu += cpu_now - cpu;
        self.absence.switches.voluntary += after.voluntary - before.voluntary;
        self.absence.switches.preempted += after.preempted - before.preempted;
        (self.ends_at, self.voluntary) = (self.ends_at + (cpu_now - cpu) + self.slice, after.voluntary);
        if is_there {
            self.ring_in((self.ends_at - cpu_now).max(SCRAP));
        }
    }
}

extern "C" fn handle(_: libc::c_int) {
    if let Some(mut turn) = TURN.get() {
        // SAFETY: it is this thread's errno, which the interrupted code may be about to read.
        let errno = unsafe { *libc::__errno_location() };
        turn.on_signal();
        TURN.set(Some(turn));
        unsafe { *libc::__errno_location() = errno };
    }
}

/// This thread's end of the turns. Dropping it lets the other side run on alone.
pub struct TimeSlicer {
    socket: UnixStream,
    timer: ThreadTimer,
    ballast: Vec<u8>,
    other_has_finished: bool,
}

impl TimeSlicer {
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        let timer = ThreadTimer::new(0, handle)?;
        let ballast = vec![1; BALLAST_BYTES];
        Ok(Self { socket: socket.into(), timer, ballast, other_has_finished: false })
    }

    /// A side that has gone has finished.
    fn receive(&mut self) {
        let mut token = [FINISHED];
        let _ = self.socket.read_exact(&mut token);
        self.other_has_finished |= token == [FINISHED];
    }

    fn send(&mut self, token: u8) {
        let _ = self.socket.write_all(&[token]);
    }

    /// Returns when both sides are ready and it is this one's turn.
    pub fn await_turn(&mut self, leads: bool) {
        self.other_has_finished = false;
        if !leads {
            self.send(YOUR_TURN);
        }
        self.receive();
    }

    /// Does `work` in turns, and says what the other side's turns took out of it.
    pub fn share<T>(&mut self, slices: TimeSlices, work: impl FnOnce() -> T) -> (T, Absence) {
        // Whoever is ahead fetches the code that both run. Half a turn at first has them overtake each other.
        let first_turn = slices.length * Fraction(if slices.leads { 0.5 } else { 1.0 });
        let turn = Turn {
            socket: self.socket.as_raw_fd(),
            timer: self.timer,
            slice: slices.length,
            ends_at: thread_cpu_time() + first_turn,
            voluntary: switches().voluntary,
            other_has_finished: self.other_has_finished,
            absence: Absence::default(),
        };
        TURN.set(Some(turn));
        compiler_fence(Ordering::SeqCst);
        turn.ring_in(first_turn);
        let result = work();
        // A signal that is already due is handled before this returns, and may set the timer once more.
        (0..2).for_each(|_| turn.ring_in(Nanos::ZERO));
        compiler_fence(Ordering::SeqCst);
        let turn = TURN.take().unwrap_or(turn);
        self.other_has_finished = turn.other_has_finished;
        (result, turn.absence)
    }

    /// Returns when both runs have ended. Until then this side goes on displacing the caches, or the
    /// slower side would run its excess undisturbed, and a slowdown would read smaller than it is.
    pub fn finish(&mut self) {
        self.send(FINISHED);
        while !self.other_has_finished {
            self.receive();
            if !self.other_has_finished {
                let start = Instant::now();
                while Nanos::from(start.elapsed()) < IDLE_TURN {
                    std::hint::black_box(&mut self.ballast).copy_within(..BALLAST_BYTES / 2, BALLAST_BYTES / 2);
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
