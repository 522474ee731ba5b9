//! Times one run.

use std::time::Instant;

use anyhow::Result;

use super::contention::{Meter, Threading};
use super::readings::Timing;
use crate::backend::{Model, Probe, Segment};
use crate::quantity::{Fraction, Nanos};

pub struct Timer {
    meter: Meter,
}

impl Timer {
    pub fn new(threading: Threading) -> Self {
        Self { meter: Meter::new(threading) }
    }

    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Timing> {
        let before = self.meter.before();
        let start = Instant::now();
        work()?;
        let wall = Nanos::from(start.elapsed());
        let wait = self.meter.since(before, wall);
        let time = if wait.known { wall - wait.time } else { wall };
        let (waited, preemptions, disturbed) = (wait.time, wait.preemptions, wait.disturbed);
        Ok(Timing { wall, waited, time, preemptions, disturbed, parts: Default::default() })
    }

    /// The run, and its segments less the time that each waited for a CPU.
    pub fn run(&self, model: &mut dyn Model, probe: Probe) -> Result<(Timing, Vec<Segment>)> {
        model.prepare(probe)?;
        model.synchronize()?;
        let timing = self.time(|| model.launch().and_then(|()| model.synchronize()))?;
        let mut segments = model.finish()?;
        // Time off the CPU is waiting or sleeping, and only the whole run knows how much is which.
        let off_cpu: Nanos = segments.iter().map(|segment| segment.off_cpu).sum();
        if off_cpu > Nanos::ZERO {
            let waiting = Fraction(((timing.wall - timing.time) / off_cpu).0.min(1.0));
            segments.iter_mut().for_each(|segment| segment.time = segment.time - segment.off_cpu * waiting);
        }
        Ok((timing, segments))
    }

    /// What a loop that forgets to synchronise would measure.
    pub fn unsynchronised(&self, model: &mut dyn Model) -> Result<Nanos> {
        model.prepare(Probe::Plain)?;
        let run = self.time(|| model.launch())?;
        model.finish()?;
        Ok(run.wall)
    }
}
