//! The shim's view of the operators that run, and of the memory that they take.

use std::ffi::c_char;

use anyhow::Result;

use super::count::CallSignature;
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
    pub site: i32,
    pub reads_random_input: bool,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawFlow {
    pub producer: usize,
    pub consumer: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawWeight {
    pub mark: i32,
    pub address: usize,
}

unsafe extern "C" {
    fn lb_observer_weights(count: *mut usize) -> *const RawWeight;
    fn lb_observer_flows(count: *mut usize) -> *const RawFlow;
    safe fn lb_elsewhere_start();
    safe fn lb_elsewhere_stop() -> bool;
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

/// The trainable tensors that the outermost operators of the last trace read.
pub fn weights_read() -> Result<Vec<RawWeight>> {
    let mut count = 0;
    // SAFETY: the shim returns `count` weights.
    unsafe {
        let weights = lb_observer_weights(&mut count);
        lent_slice(weights, count)
    }
}

/// The tensors that passed between the outermost operators of the last trace.
pub fn flows() -> Result<Vec<RawFlow>> {
    let mut count = 0;
    // SAFETY: the shim returns `count` flows.
    unsafe {
        let flows = lb_observer_flows(&mut count);
        lent_slice(flows, count)
    }
}

/// Runs `body`, and says whether any other thread called an operator meanwhile.
pub fn watching_other_threads<T>(body: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
    checked(lb_elsewhere_start())?;
    let result = body();
    let called = checked(lb_elsewhere_stop());
    Ok((result?, called?))
}

/// Extends `known` to every signature that the shim has numbered.
pub fn catch_up(known: &mut Vec<Operator>) -> Result<()> {
    for index in known.len()..lb_observer_signature_count() {
        // SAFETY: the string is read at once.
        let signature: CallSignature = serde_json::from_str(&unsafe { lent(lb_observer_signature(index)) }?)?;
        known.push(signature.into());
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
