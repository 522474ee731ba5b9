//! A timer whose signal interrupts this thread.
#![allow(unsafe_code)]

use std::io;

use crate::quantity::Nanos;

/// Copies are for a handler, and must not outlive the call of `delete`.
#[derive(Clone, Copy)]
pub struct ThreadTimer(libc::timer_t);

impl ThreadTimer {
    /// Each use has its own `number`. The handler may only make system calls, and no other signal interrupts it.
    pub fn new(number: i32, handler: extern "C" fn(libc::c_int)) -> io::Result<Self> {
        // From the top of the range, since programs take theirs from the bottom.
        let (signal, mut timer) = (libc::SIGRTMAX() - 3 - number, std::ptr::null_mut());
        // SAFETY: all zeros is valid for both structures.
        let is_ready = unsafe {
            let (mut action, mut event): (libc::sigaction, libc::sigevent) = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_RESTART);
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
            event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_nonzero().get();
            libc::sigfillset(&mut action.sa_mask) == 0
                && libc::sigaction(signal, &action, std::ptr::null_mut()) == 0
                && libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0
        };
        if is_ready { Ok(Self(timer)) } else { Err(io::Error::last_os_error()) }
    }

    /// Both are under a second. Zero is never.
    pub fn ring(self, first: Nanos, then_every: Nanos) {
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
