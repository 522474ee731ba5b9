//! The shim's view of the operators that run, and of the memory that they take.

use std::ffi::c_char;

use anyhow::Result;
use latency_budget_core::count::aten::CallSignature;
use latency_budget_core::model::Operator;

use super::device::Device;
use super::ffi::{Pointer, checked, lent, lent_slice};
use super::value::Value;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawCall {
    pub signature: i32,
    pub depth: i32,
    pub mark: i32,
    pub site: i32,
}

/// An outermost call read or returned a tensor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawAccess {
    pub call: usize,
    pub storage: usize,
    argument: i32,
}

impl RawAccess {
    /// `None` for a result.
    pub fn argument(&self) -> Option<usize> {
        usize::try_from(self.argument).ok()
    }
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
    fn lb_observer_start(followed: Pointer);
    safe fn lb_observer_stop();
    fn lb_observer_calls(count: *mut usize) -> *const RawCall;
    fn lb_observer_accesses(count: *mut usize) -> *const RawAccess;
    safe fn lb_observer_signature_count() -> usize;
    safe fn lb_observer_signature(index: usize) -> *const c_char;
    fn lb_memory_start(device: Pointer);
    safe fn lb_memory_stop() -> i64;
}

/// Runs `body` with each outermost operator put on the tape.
pub fn timing<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    observe(std::ptr::null_mut(), body)
}

/// Runs `body`, and notes its operators with those that they call. The storages of the `followed` tensors are numbered from 0.
pub fn tracing<T>(followed: &Value, body: impl FnOnce() -> Result<T>) -> Result<T> {
    observe(followed.get(), body)
}

fn observe<T>(followed: Pointer, body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: `followed` is null or a value.
    checked(unsafe { lb_observer_start(followed) })?;
    let result = body();
    let stopped = checked(lb_observer_stop());
    result.and_then(|result| stopped.map(|()| result))
}

fn of_last_trace<T: Copy>(list: unsafe extern "C" fn(*mut usize) -> *const T) -> Result<Vec<T>> {
    let mut count = 0;
    // SAFETY: the shim returns `count` of them.
    unsafe {
        let items = list(&mut count);
        lent_slice(items, count)
    }
}

/// Those of the last trace.
pub fn calls() -> Result<Vec<RawCall>> {
    of_last_trace(lb_observer_calls)
}

/// The tensors that the outermost operators of the last trace read and returned.
pub fn accesses() -> Result<Vec<RawAccess>> {
    of_last_trace(lb_observer_accesses)
}

/// The trainable tensors that the outermost operators of the last trace read.
pub fn weights_read() -> Result<Vec<RawWeight>> {
    of_last_trace(lb_observer_weights)
}

/// The tensors that passed between the outermost operators of the last trace.
pub fn flows() -> Result<Vec<RawFlow>> {
    of_last_trace(lb_observer_flows)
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
