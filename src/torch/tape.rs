//! The shim's record of when each mark was passed: by the clock, or by events on an accelerator.

use anyhow::Result;
use latency_budget_core::backend::Activity;
use latency_budget_core::backend::marks::TapeEntry;
use latency_budget_core::quantity::Nanos;

use super::device::Device;
use super::ffi::{Pointer, checked, lent_slice};

#[repr(C)]
#[derive(Clone, Copy)]
struct RawEntry {
    mark: i32,
    signature: i32,
    nanos: i64,
    off_cpu_nanos: i64,
    starts_at_mark: bool,
}

unsafe extern "C" {
    fn lb_tape_start(device: Pointer);
    safe fn lb_tape_mark(mark: i32);
    safe fn lb_tape_stop();
    fn lb_tape_finish(count: *mut usize) -> *const RawEntry;
}

impl From<RawEntry> for TapeEntry {
    fn from(raw: RawEntry) -> Self {
        Self {
            mark: raw.mark as usize,
            starts_at_mark: raw.starts_at_mark,
            activity: match raw.signature {
                -1 => Activity::Other,
                signature => usize::try_from(signature).map_or(Activity::Overhead, Activity::Operator),
            },
            time: Nanos(raw.nanos as f64),
            off_cpu: Nanos(raw.off_cpu_nanos as f64),
        }
    }
}

pub fn start(device: &Device) -> Result<()> {
    // SAFETY: the handle holds a device.
    checked(unsafe { lb_tape_start(device.handle.get()) })
}

/// A failure surfaces at the next checked call.
pub fn mark(id: usize) {
    lb_tape_mark(id as i32);
}

/// Runs `body` from mark 0, and stops the tape.
pub fn record<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    mark(0);
    let result = body();
    checked(lb_tape_stop()).and(result)
}

/// Reads a stopped tape, once the device has been synchronised.
pub fn finish() -> Result<Vec<TapeEntry>> {
    let mut count = 0;
    // SAFETY: the shim returns `count` segments.
    unsafe {
        let segments = lb_tape_finish(&mut count);
        Ok(lent_slice(segments, count)?.into_iter().map(TapeEntry::from).collect())
    }
}
