//! Says what is being measured: a bar on a terminal, and a line if the run is interrupted.

use std::sync::{Arc, Mutex};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::measure::lock::{self, MachineLock};

pub struct Progress {
    /// Draws nothing unless standard error is a terminal. It has no timer, which would disturb runs.
    bar: ProgressBar,
    current: Arc<Mutex<String>>,
}

impl Progress {
    pub fn new(profiles: usize) -> Self {
        let style =
            ProgressStyle::with_template("{bar:24} {pos}/{len} {prefix:.bold} {wide_msg}").expect("a valid template");
        let progress = Self { bar: ProgressBar::new(profiles as u64).with_style(style), current: Arc::default() };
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
        let _lock: MachineLock = lock::acquire(|| {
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
