//! Says what is being measured: a bar on a terminal, a line now and then in a log, and one if the run is interrupted.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::system::machine_lock;
use crate::system::machine_lock::MachineLock;
use crate::util::display::printable;

const BETWEEN_LOG_LINES: Duration = Duration::from_secs(30);

/// Calls `say` with the time so far after every `interval`, until the result is dropped.
fn every(interval: Duration, say: impl Fn(Duration) + Send + 'static) -> mpsc::Sender<()> {
    let (start, (guard, dropped)) = (Instant::now(), mpsc::channel());
    std::thread::spawn(move || {
        while dropped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            say(start.elapsed());
        }
    });
    guard
}

pub struct Progress {
    /// Draws nothing unless standard error is a terminal. It has no timer, which would disturb runs.
    bar: ProgressBar,
    current: Arc<Mutex<String>>,
    /// Where the bar is not drawn.
    _log: Option<mpsc::Sender<()>>,
}

impl Progress {
    pub fn new(profiles: usize) -> Self {
        let style =
            ProgressStyle::with_template("{bar:24} {pos}/{len} {prefix:.bold} {wide_msg}").expect("a valid template");
        let bar = ProgressBar::new(profiles as u64).with_style(style);
        let _log = Some(bar.clone()).filter(ProgressBar::is_hidden).map(|bar| {
            every(BETWEEN_LOG_LINES, move |so_far| {
                let (profile, number, seconds) = (printable(&bar.prefix()), bar.position() + 1, so_far.as_secs());
                eprintln!("after {seconds} s, at profile {number} of {profiles}, {profile}: {}", bar.message());
            })
        });
        let progress = Self { bar, current: Arc::default(), _log };
        let (bar, current) = (progress.bar.clone(), Arc::clone(&progress.current));
        if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) {
            std::thread::spawn(move || {
                let Some(signal) = signals.forever().next() else { return };
                // This waits for `finish`, so no file is cut short. The kernel ends the worker.
                let current = current.lock();
                bar.finish_and_clear();
                eprintln!(
                    "error: interrupted while measuring {}",
                    current.as_deref().map_or("a profile", String::as_str)
                );
                std::process::exit(128 + signal);
            });
        }
        progress
    }

    /// Runs `measure` for one profile, alone on the machine. It is given a way to report its stage.
    pub fn step<T>(&self, profile: &str, measure: impl FnOnce(&dyn Fn(&str)) -> T) -> anyhow::Result<T> {
        if let Ok(mut current) = self.current.lock() {
            profile.clone_into(&mut current);
        }
        self.bar.set_prefix(profile.to_owned());
        self.bar.set_message("waiting for the machine");
        let _lock: MachineLock = machine_lock::acquire(|| {
            self.bar.suspend(|| eprintln!("{profile}: waiting for another measurement on this machine"))
        })?;
        let result = measure(&|stage| self.bar.set_message(stage.to_owned()));
        self.bar.inc(1);
        Ok(result)
    }

    /// Ends the bar, and runs `write` to its end even if a signal arrives.
    pub fn finish<T>(self, write: impl FnOnce() -> T) -> T {
        self.bar.finish_and_clear();
        let _uninterrupted = self.current.lock();
        write()
    }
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
