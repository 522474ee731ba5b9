//! Samples the time that a model takes to load, for a `load_time` budget. A process can load only once, so each sample
//! takes a fresh worker.

use std::time::Duration;

use crate::backend::LoadError;
use crate::launcher::{Launcher, WorkerSpec, measure_memory};
use crate::protocol::MemoryRequest;
use crate::quantity::Nanos;
use crate::samples::Series;
use crate::stats::{Costs, OpenCase, Round, Sampler, Spent};
use crate::util::display::plural;

/// The load times so far, and the means to take more.
pub struct LoadTimes<'a> {
    launcher: &'a dyn Launcher,
    side: &'a WorkerSpec,
    timeout: Duration,
    progress: &'a dyn Fn(&str),
    began: Duration,
    pub times: Vec<Nanos>,
}

impl<'a> LoadTimes<'a> {
    pub fn new(
        launcher: &'a dyn Launcher,
        side: &'a WorkerSpec,
        timeout: Duration,
        progress: &'a dyn Fn(&str),
    ) -> Self {
        Self { launcher, side, timeout, progress, began: launcher.now(), times: Vec::new() }
    }

    pub fn take_one(&mut self) -> Result<(), LoadError> {
        (self.progress)(&format!("{} timed so far", plural(self.times.len(), "load")));
        self.times.push(measure_memory(self.launcher, self.side, self.timeout, MemoryRequest::default())?.load);
        Ok(())
    }

    /// Makes a series in which each time is a process of its own.
    pub fn series(times: &[Nanos]) -> Series<Nanos> {
        Series::new(times.iter().map(|time| [*time]))
    }
}

impl Sampler for LoadTimes<'_> {
    type Error = LoadError;

    /// The first load is not kept, since it may have to read the file from the disk.
    fn begin(&mut self) -> Result<(), LoadError> {
        self.take_one().map(|()| self.times.clear())
    }

    fn sample(&mut self, _: Round, _: &[OpenCase]) -> Result<(), LoadError> {
        self.take_one()
    }

    fn costs(&self) -> Costs {
        Costs { process_start: self.spent().elapsed / (self.times.len() + 1) as u32, ..Costs::default() }
    }

    fn spent(&self) -> Spent {
        Spent { elapsed: self.launcher.now() - self.began, runs: self.times.len(), processes: self.times.len() }
    }
}
