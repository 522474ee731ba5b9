//! Times one run.

use std::time::Instant;

use anyhow::Result;

use super::contention::Meter;
use super::protocol::Run;
use crate::runtime::{Model, Probe, Segment};

pub struct Timer {
    meter: Meter,
}

impl Timer {
    /// `alone` says that the calling thread does all of the work.
    pub fn new(alone: bool) -> Self {
        Self { meter: Meter::new(alone) }
    }

    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Run> {
        let before = self.meter.before();
        let start = Instant::now();
        work()?;
        let wall = start.elapsed().as_nanos() as f64;
        let wait = self.meter.since(before, wall);
        let time = if wait.known { wall - wait.nanos } else { wall };
        Ok(Run {
            wall,
            waited: wait.nanos,
            time,
            preemptions: wait.preemptions,
            disturbed: wait.disturbed,
            parts: Vec::new(),
        })
    }

    /// The run, and its segments less the time that each waited for a CPU.
    pub fn run(&self, model: &mut dyn Model, probe: Probe) -> Result<(Run, Vec<Segment>)> {
        model.prepare(probe)?;
        model.synchronize()?;
        let run = self.time(|| model.launch().and_then(|()| model.synchronize()))?;
        let mut segments = model.finish()?;
        // Time off the CPU is waiting or sleeping, and only the whole run knows how much is which.
        let off_cpu: f64 = segments.iter().map(|segment| segment.off_cpu_nanos).sum();
        if off_cpu > 0.0 {
            let waiting = ((run.wall - run.time) / off_cpu).min(1.0);
            segments.iter_mut().for_each(|segment| segment.nanos -= waiting * segment.off_cpu_nanos);
        }
        Ok((run, segments))
    }

    /// What a loop that forgets to synchronise would measure.
    pub fn unsynchronised(&self, model: &mut dyn Model) -> Result<f64> {
        model.prepare(Probe::Plain)?;
        let run = self.time(|| model.launch())?;
        model.finish()?;
        Ok(run.wall)
    }
}
