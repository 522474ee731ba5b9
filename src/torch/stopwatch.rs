//! Measures how long an accelerator itself spent on a run. An accelerator works asynchronously, so the host's clock
//! cannot tell that. The stopwatch puts one event on the device's stream before the run's work and another after it,
//! and the device reports the time between them.

use anyhow::Result;
use latency_budget_core::backend::RunBoundary;
use latency_budget_core::quantity::Nanos;

use super::device::Device;
use super::ffi::{Owned, Pointer, checked};

unsafe extern "C" {
    fn lb_stopwatch_new(device: Pointer) -> Pointer;
    fn lb_stopwatch_free(watch: Pointer);
    fn lb_stopwatch_record(watch: Pointer, at_end: bool);
    fn lb_stopwatch_milliseconds(watch: Pointer) -> f64;
}

/// A pair of events on one device's stream.
pub struct Stopwatch(Owned);

// SAFETY, for each call below: the handle holds a device, and the stopwatch is alive.
impl Stopwatch {
    pub fn on(device: &Device) -> Result<Self> {
        unsafe { Owned::new(lb_stopwatch_new(device.handle.get()), lb_stopwatch_free) }.map(Self)
    }

    /// Puts the event for the start or the end of the run on the stream.
    pub fn record(&self, moment: RunBoundary) -> Result<()> {
        checked(unsafe { lb_stopwatch_record(self.0.get(), moment == RunBoundary::End) })
    }

    /// Returns the time between the two events. The device must have been synchronised since the second.
    pub fn read(&self) -> Result<Nanos> {
        checked(unsafe { lb_stopwatch_milliseconds(self.0.get()) }).map(|millis| Nanos::micros(millis * 1e3))
    }
}
