//! A POSIX timer whose signal interrupts the thread that created it. The time slicer and the off-CPU watch each use one
//! to run a little code in the middle of a model's run. Only Linux can direct a timer's signal to one thread.
#![allow(unsafe_code)]

use std::io;

use crate::quantity::Nanos;

/// The handle of a timer. It can be copied so that a signal handler can hold it, but no copy may be used after
/// `delete`.
#[derive(Clone, Copy)]
pub struct ThreadTimer(libc::timer_t);

/// The uses of a timer. Each has a signal of its own, and so a handler of its own.
#[derive(Clone, Copy)]
pub enum TimerUse {
    TimeSlicer = 0,
    OffCpuWatch = 1,
}

impl ThreadTimer {
    /// Creates a timer that is not yet set, and installs `handler` for its signal. The handler must not allocate or
    /// lock. No other signal interrupts it.
    pub fn new(timer_use: TimerUse, handler: extern "C" fn(libc::c_int)) -> io::Result<Self> {
        // The signals come from the top of the real-time range, since programs take theirs from the bottom.
        let signal = libc::SIGRTMAX() - 3 - timer_use as i32;
        let mut timer = std::ptr::null_mut();
        // SAFETY: all zeros is valid for both structures.
        let is_ready = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handler as usize;
            action.sa_flags = libc::SA_RESTART;
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = signal;
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_nonzero().get();
            libc::sigfillset(&mut action.sa_mask) == 0
                && libc::sigaction(signal, &action, std::ptr::null_mut()) == 0
                && libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0
        };
        if is_ready { Ok(Self(timer)) } else { Err(io::Error::last_os_error()) }
    }

    /// Sets the timer to fire after `first`, and from then on at intervals of `then_every`. Both must be under a
    /// second, and zero means never.
    pub fn set(self, first: Nanos, then_every: Nanos) {
        let after = |time: Nanos| libc::timespec { tv_sec: 0, tv_nsec: time.0 as _ };
        let setting = libc::itimerspec { it_interval: after(then_every), it_value: after(first) };
        // SAFETY: the timer has not been deleted, and the old setting is not asked for.
        unsafe { libc::timer_settime(self.0, 0, &setting, std::ptr::null_mut()) };
    }

    pub fn delete(self) {
        // SAFETY: its owner calls this once.
        unsafe { libc::timer_delete(self.0) };
    }
}
