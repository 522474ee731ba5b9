//! An accelerator's own time for a run, from two events on its stream.

use anyhow::Result;
use latency_budget_core::backend::Moment;
use latency_budget_core::quantity::Nanos;

use super::device::Device;
use super::ffi::{Owned, Pointer, checked};

unsafe extern "C" {
    fn lb_stopwatch_new(device: Pointer) -> Pointer;
    fn lb_stopwatch_free(watch: Pointer);
    fn lb_stopwatch_record(watch: Pointer, at_end: bool);
    fn lb_stopwatch_milliseconds(watch: Pointer) -> f64;
}

pub struct Stopwatch(Owned);

// SAFETY, for each call below: the handle holds a device, and the stopwatch is alive.
impl Stopwatch {
    pub fn on(device: &Device) -> Result<Self> {
        unsafe { Owned::new(lb_stopwatch_new(device.handle.get()), lb_stopwatch_free) }.map(Self)
    }

    pub fn record(&self, moment: Moment) -> Result<()> {
        checked(unsafe { lb_stopwatch_record(self.0.get(), moment == Moment::End) })
    }

    /// The device must have been synchronised since the end.
    pub fn read(&self) -> Result<Nanos> {
        checked(unsafe { lb_stopwatch_milliseconds(self.0.get()) }).map(|it| Nanos::micros(it * 1e3))
    }
}
