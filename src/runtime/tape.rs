//! The shim's record of when each mark was passed: by the clock, or by events on an accelerator.

use anyhow::Result;

use super::device::Device;
use super::ffi::{Pointer, checked, lent_slice};
use super::model::Activity;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Segment {
    pub mark: i32,
    signature: i32,
    pub nanos: i64,
    pub off_cpu_nanos: i64,
    pub starts_at_mark: bool,
}

unsafe extern "C" {
    fn lb_tape_start(device: Pointer);
    safe fn lb_tape_mark(mark: i32);
    safe fn lb_tape_stop();
    fn lb_tape_finish(count: *mut usize) -> *const Segment;
}

impl Segment {
    pub fn activity(&self) -> Activity {
        match self.signature {
            -1 => Activity::Other,
            signature => usize::try_from(signature).map_or(Activity::Overhead, Activity::Operator),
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

pub fn stop() -> Result<()> {
    checked(lb_tape_stop())
}

/// Reads a stopped tape, once the device has been synchronised.
pub fn finish() -> Result<Vec<Segment>> {
    let mut count = 0;
    // SAFETY: the shim returns `count` segments.
    unsafe {
        let segments = lb_tape_finish(&mut count);
        lent_slice(segments, count)
    }
}
