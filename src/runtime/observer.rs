//! The shim's view of the operators that run, and of the memory that they take.

use std::ffi::c_char;

use anyhow::Result;

use super::device::Device;
use super::ffi::{Pointer, checked, lent, lent_slice};
use super::value::Value;
use crate::model::Operator;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawCall {
    pub signature: i32,
    pub depth: i32,
    pub mark: i32,
    pub reads_random_input: bool,
}

unsafe extern "C" {
    fn lb_observer_start(random_inputs: Pointer);
    fn lb_observer_stop(count: *mut usize) -> *const RawCall;
    safe fn lb_observer_signature_count() -> usize;
    safe fn lb_observer_signature(index: usize) -> *const c_char;
    fn lb_memory_start(device: Pointer);
    safe fn lb_memory_stop() -> i64;
}

/// Runs `body` with each outermost operator put on the tape.
pub fn timing<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    observe(std::ptr::null_mut(), body).map(|(result, _)| result)
}

/// Runs `body`, and lists its operators with those that they call.
pub fn tracing<T>(random_inputs: &Value, body: impl FnOnce() -> Result<T>) -> Result<(T, Vec<RawCall>)> {
    observe(random_inputs.get(), body)
}

fn observe<T>(random_inputs: Pointer, body: impl FnOnce() -> Result<T>) -> Result<(T, Vec<RawCall>)> {
    // SAFETY: `random_inputs` is null or a value, and the shim returns `count` calls.
    unsafe {
        checked(lb_observer_start(random_inputs))?;
        let result = body();
        let mut count = 0;
        let calls = lb_observer_stop(&mut count);
        let calls = lent_slice(calls, count);
        Ok((result?, calls?))
    }
}

/// Extends `known` to every signature that the shim has numbered.
pub fn catch_up(known: &mut Vec<Operator>) -> Result<()> {
    for index in known.len()..lb_observer_signature_count() {
        // SAFETY: the string is read at once.
        known.push(serde_json::from_str(&unsafe { lent(lb_observer_signature(index)) }?)?);
    }
    Ok(())
}

/// Runs `body`, and gives the most bytes of its tensors that were alive at once.
pub fn peak_memory<T>(device: &Device, body: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
    // SAFETY: the handle holds a device.
    checked(unsafe { lb_memory_start(device.handle.get()) })?;
    let result = body();
    let peak = checked(lb_memory_stop());
    Ok((result?, peak? as u64))
}
