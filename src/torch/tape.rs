//! The Rust side of the *tape*, which is the record of times that an instrumented run leaves. The run passes a numbered
//! *mark* wherever the layer changes, and the tape notes when. It reads the clock on a CPU, and records an event on an
//! accelerator. The tape itself is in shim/tape.cpp, and the core crate's `backend::marks` turns its entries into the
//! times of layers.

use anyhow::Result;
use latency_budget_core::backend::Activity;
use latency_budget_core::backend::marks::TapeEntry;
use latency_budget_core::quantity::Nanos;

use super::device::Device;
use super::ffi::{Pointer, checked, copy_lent_slice};

/// The `signature` of an entry in which no operator ran. Any other negative one is the observer's own time.
const BETWEEN_OPERATORS: i32 = -1;

/// One stretch of a run, laid out as `TapeEntry` in shim/tape.cpp.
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
                BETWEEN_OPERATORS => Activity::Other,
                signature => usize::try_from(signature).map_or(Activity::Overhead, Activity::Operator),
            },
            time: Nanos(raw.nanos as f64),
            off_cpu: Nanos(raw.off_cpu_nanos as f64),
        }
    }
}

/// Empties the tape, and readies it for a run on `device`.
pub fn start(device: &Device) -> Result<()> {
    // SAFETY: the handle holds a device.
    checked(unsafe { lb_tape_start(device.handle.get()) })
}

/// Records that the run has reached a mark. If that fails, the next `checked` call of the shim returns the error.
pub fn mark(id: usize) {
    lb_tape_mark(id as i32);
}

/// Runs `body` on a started tape, beginning at mark 0, and then stops the tape.
pub fn record<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    mark(0);
    let result = body();
    checked(lb_tape_stop()).and(result)
}

/// Reads a stopped tape. The device must have been synchronised since it stopped.
pub fn finish() -> Result<Vec<TapeEntry>> {
    let mut count = 0;
    // SAFETY: the shim returns `count` segments.
    unsafe {
        let segments = lb_tape_finish(&mut count);
        Ok(copy_lent_slice(segments, count)?.into_iter().map(TapeEntry::from).collect())
    }
}
