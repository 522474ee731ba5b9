//! Times one run of a model.
//!
//! The device is synchronised before and after, and the time that the run waited for a CPU is taken off where its
//! effect is known. `contention` works that wait out.

use std::time::Instant;

use anyhow::Result;

use super::contention::{Meter, Wait};
use crate::backend::{Activity, Instrumentation, Model, RunBoundary, Segment};
use crate::protocol::{Threading, Timing};
use crate::quantity::{Fraction, Nanos};
use crate::system::thread_accounts::{PeakResident, ThreadAccounts};
use crate::system::{HandOverCost, TimeSlicer, TimeSlices};

/// Times runs on the thread that made it.
pub struct Timer {
    meter: Meter,
    peak: PeakResident,
}

impl Timer {
    pub fn new(threading: Threading, accounts: ThreadAccounts) -> Self {
        Self { meter: Meter::new(threading, accounts), peak: PeakResident::from_now() }
    }

    /// Makes a timer for tests, which reads its thread's waits from this file, in the format of `schedstat`.
    pub fn with_scripted_waits(schedstat: std::fs::File) -> Self {
        Self { meter: Meter::with_scripted_waits(schedstat), peak: PeakResident::from_now() }
    }

    /// Times any work that has ended when it returns.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Timing> {
        self.time_with_absence(|| (work(), HandOverCost::default())).map(|(timing, _)| timing)
    }

    /// Also returns how long the work was paused for the other side's time slices, which the timing leaves out.
    fn time_with_absence(&self, work: impl FnOnce() -> (Result<()>, HandOverCost)) -> Result<(Timing, Nanos)> {
        let before = self.meter.before();
        let start = Instant::now();
        let (result, absence) = work();
        let wall = Nanos::from(start.elapsed()) - absence.wall;
        let wait = self.meter.since(before, wall, absence);
        result.map(|()| (self.timing(wall, wait), absence.wall))
    }

    fn timing(&self, wall: Nanos, wait: Wait) -> Timing {
        Timing {
            wall,
            waited: wait.time,
            time: if wait.known { wall - wait.time } else { wall },
            preemptions: wait.preemptions,
            disturbed: wait.disturbed,
            solitary: wait.solitary,
            peak_resident: self.peak.read().unwrap_or(0),
            ..Timing::default()
        }
    }

    /// Times a run on a device. Once all of its work is launched, a wait for a CPU no longer holds the device up. That
    /// wait only makes the host late to see the end, so it is taken off.
    fn time_accelerator(&self, model: &mut dyn Model) -> Result<Timing> {
        let before = self.meter.before();
        model.record_timestamp(RunBoundary::Start)?;
        let start = Instant::now();
        model.launch()?;
        model.record_timestamp(RunBoundary::End)?;
        let queued_when_launched = self.meter.queued();
        let launching = Nanos::from(start.elapsed());
        model.synchronize()?;
        let wall = Nanos::from(start.elapsed());
        let waited_at_the_end = self.meter.queued().saturating_sub(queued_when_launched);
        let wait = self.meter.since(before, wall, HandOverCost::default());
        let Some(on_device) = model.time_on_device()? else { return Ok(self.timing(wall, wait)) };
        let late_by = wall.saturating_sub(on_device.max(launching)).min(waited_at_the_end);
        Ok(self.timing(wall - late_by, wait.less(waited_at_the_end, wall - late_by)))
    }

    /// Times one run. An instrumented run also gives its segments, each less the time that it waited for a CPU.
    pub fn run(&self, model: &mut dyn Model, instrumentation: Instrumentation) -> Result<(Timing, Vec<Segment>)> {
        model.prepare(instrumentation)?;
        model.synchronize()?;
        let timing = if model.is_asynchronous() {
            self.time_accelerator(model)?
        } else {
            self.time(|| model.launch().and_then(|()| model.synchronize()))?
        };
        finish(model, timing, Nanos::ZERO)
    }

    /// Times one run that shares its CPU with the other side's run, in time slices.
    pub fn run_sliced(
        &self,
        model: &mut dyn Model,
        instrumentation: Instrumentation,
        time_slicer: &mut TimeSlicer,
        slices: TimeSlices,
    ) -> Result<(Timing, Vec<Segment>)> {
        model.prepare(instrumentation)?;
        time_slicer.await_turn(slices.leads);
        let (timing, absent) = self.time_with_absence(|| time_slicer.run_in_slices(slices, || model.launch()))?;
        time_slicer.finish();
        finish(model, timing, absent)
    }

    /// Returns what a timer that forgets to synchronise would read of one call. The device is idle at its start, since
    /// launches that pile up fill the driver's queue, and then each takes as long as the device does.
    pub fn unsynchronised(&self, model: &mut dyn Model) -> Result<Nanos> {
        model.prepare(Instrumentation::Plain)?;
        model.synchronize()?;
        let run = self.time(|| model.launch())?;
        model.finish()?;
        Ok(run.wall)
    }
}

/// Ends a run, and takes its waits off its segments. `absent` is the time that the other side's slices took.
fn finish(model: &mut dyn Model, mut timing: Timing, absent: Nanos) -> Result<(Timing, Vec<Segment>)> {
    let mut segments = model.finish()?;
    // Time off the CPU is waiting or sleeping, and only the whole run knows how much is which.
    let off_cpu: Nanos = segments.iter().map(|segment| segment.off_cpu).sum();
    if off_cpu > Nanos::ZERO {
        let waiting = Fraction(((absent + timing.wall - timing.time) / off_cpu).0.min(1.0));
        segments.iter_mut().for_each(|segment| segment.time = segment.time - segment.off_cpu * waiting);
    }
    // A runtime's own profiler can cost as much as the model, and its back end has set that apart.
    if segments.pop_if(|last| last.activity == Activity::Profiler).is_some() {
        timing.time = segments.iter().map(|segment| segment.time).sum();
    }
    Ok((timing, segments))
}
