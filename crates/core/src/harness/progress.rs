//! Shows which profile is being measured, and holds the machine's lock meanwhile.
//!
//! A terminal gets a progress bar, and a log gets a line every half minute, so that CI does not look stuck. If the run
//! is interrupted, this file says during which profile, and sees to it that no file is left half written.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::system::machine_lock;
use crate::util::display::printable;

const TIME_BETWEEN_LOG_LINES: Duration = Duration::from_secs(30);

pub struct Progress {
    /// The bar draws nothing unless standard error is a terminal. It has no timer, since that would disturb the runs.
    bar: ProgressBar,
    /// The name of the profile that is being measured. Whoever holds this lock cannot be interrupted.
    current_profile: Arc<Mutex<String>>,
    /// Where the bar is not drawn, lines are logged until this is dropped.
    _logging: Option<mpsc::Sender<()>>,
}

impl Progress {
    /// Starts to show the progress through so many `profiles`, and to handle Ctrl-C.
    pub fn new(profiles: usize) -> Self {
        let style =
            ProgressStyle::with_template("{bar:24} {pos}/{len} {prefix:.bold} {wide_msg}").expect("a valid template");
        let bar = ProgressBar::new(profiles as u64).with_style(style);
        let logging = bar.is_hidden().then(|| log_now_and_then(bar.clone(), profiles));
        let current_profile = Arc::default();
        exit_on_signal(bar.clone(), Arc::clone(&current_profile));
        Self { bar, current_profile, _logging: logging }
    }

    /// Takes the machine's lock, and runs `measure` for one profile. That is given a function to call with the name of
    /// each stage. An error here means that the lock could not be taken.
    pub fn measure<T>(&self, profile: &str, measure: impl FnOnce(&dyn Fn(&str)) -> T) -> anyhow::Result<T> {
        if let Ok(mut current) = self.current_profile.lock() {
            profile.clone_into(&mut current);
        }
        self.bar.set_prefix(profile.to_owned());
        self.bar.set_message("waiting for the machine");
        let _lock = machine_lock::acquire(|| {
            self.bar.suspend(|| eprintln!("{profile}: waiting for another measurement on this machine"))
        })?;
        let result = measure(&|stage| self.bar.set_message(stage.to_owned()));
        self.bar.inc(1);
        Ok(result)
    }

    /// Does the same as `measure`, for a run that cannot say how many measurements it will make. The bar is shown only
    /// during this one.
    pub fn measure_and_clear<T>(&self, name: &str, measure: impl FnOnce(&dyn Fn(&str)) -> T) -> anyhow::Result<T> {
        self.bar.reset();
        let result = self.measure(name, measure);
        self.bar.finish_and_clear();
        result
    }

    /// Clears the bar, and runs `write` to its end even if a signal arrives.
    pub fn finish<T>(self, write: impl FnOnce() -> T) -> T {
        self.bar.finish_and_clear();
        let _uninterrupted = self.current_profile.lock();
        write()
    }
}

/// Logs what a hidden `bar` would show, until the result is dropped.
fn log_now_and_then(bar: ProgressBar, profiles: usize) -> mpsc::Sender<()> {
    every(TIME_BETWEEN_LOG_LINES, move |elapsed| {
        let seconds = elapsed.as_secs();
        let number = bar.position() + 1;
        let profile = printable(&bar.prefix());
        // Between the measurements of a bisection, the builds have their own lines.
        if !bar.is_finished() && !profile.is_empty() {
            let place = if profiles > 1 { format!("at profile {number} of {profiles}, ") } else { String::new() };
            eprintln!("after {seconds} s, {place}{profile}: {}", bar.message());
        }
    })
}

/// Calls `tick` with the time so far after every `interval`, until the result is dropped.
fn every(interval: Duration, tick: impl Fn(Duration) + Send + 'static) -> mpsc::Sender<()> {
    let start = Instant::now();
    let (guard, dropped) = mpsc::channel();
    std::thread::spawn(move || {
        while dropped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            tick(start.elapsed());
        }
    });
    guard
}

/// Starts a thread that ends the process on SIGINT or SIGTERM, with the status that a shell would give. The kernel then
/// ends the workers.
fn exit_on_signal(bar: ProgressBar, current_profile: Arc<Mutex<String>>) {
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        // Taking this lock waits for `Progress::finish`, so that no file is cut short.
        let profile = current_profile.lock();
        bar.finish_and_clear();
        let name = profile.as_deref().ok().filter(|name| !name.is_empty());
        eprintln!("error: interrupted while measuring {}", name.map_or("a profile", String::as_str));
        std::process::exit(128 + signal);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_gets_lines_until_the_run_ends() {
        let (log, lines) = mpsc::channel();
        let guard = every(Duration::from_millis(1), move |so_far| _ = log.send(so_far));
        assert!(lines.iter().nth(2).unwrap() >= Duration::from_millis(3));
        drop(guard);
        // This returns only once the thread has let go of the log.
        lines.iter().for_each(drop);
    }
}
