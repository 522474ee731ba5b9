//! The Rust side of the shim's observer, which sees every operator that goes through libtorch's dispatcher. It has two
//! modes. *Tracing* notes each call with its operands and the calls that it makes, and is what the counts come from.
//! *Timing* only puts the outermost calls on the tape, which costs less. The C++ side is in shim/observer.cpp, and that
//! of the memory meter in shim/memory.cpp.

use std::ffi::c_char;

use anyhow::Result;
use latency_budget_core::count::aten::CallSignature;
use latency_budget_core::model::Operator;

use super::device::Device;
use super::ffi::{Pointer, checked, copy_lent_slice, copy_lent_text};
use super::value::Value;

/// One call of an operator in a trace.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawCall {
    /// The number of the operator with its operands' shapes, in the order of `add_new_operators`.
    pub signature: i32,
    /// This is 0 for an *outermost* call, which the model made itself, and 1 more for each operator in between.
    pub depth: i32,
    /// The last mark that the run had passed, which says which layer made the call.
    pub mark: i32,
    /// The node of an exported graph that made the call, or -1 in any other format.
    pub site: i32,
}

/// Records that an outermost call read or returned a tensor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawAccess {
    /// An index into the trace's calls.
    pub call: usize,
    /// The number of the tensor's storage, which views of the same data share.
    pub storage: usize,
    argument: i32,
}

impl RawAccess {
    /// Returns the index of the argument that held the tensor, or `None` if the tensor was a result.
    pub fn argument(&self) -> Option<usize> {
        usize::try_from(self.argument).ok()
    }
}

/// Records that one outermost call read a tensor which another returned. Both are indices into the trace's calls.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawFlow {
    pub producer: usize,
    pub consumer: usize,
}

/// Records that an outermost call read a trainable tensor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawWeight {
    /// The last mark that the run had passed.
    pub mark: i32,
    /// The address of the tensor's data.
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

/// Runs `body`, and puts each outermost operator on the tape.
pub fn timing<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    observe(std::ptr::null_mut(), body)
}

/// Runs `body`, and notes its operators with those that they call. The storages of the `followed` tensors are numbered
/// from 0.
pub fn tracing<T>(followed: &Value, body: impl FnOnce() -> Result<T>) -> Result<T> {
    observe(followed.get(), body)
}

/// Runs `body` under the observer, which traces if `followed` is a value and times if it is null.
fn observe<T>(followed: Pointer, body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: `followed` is null or a value.
    checked(unsafe { lb_observer_start(followed) })?;
    let result = body();
    let stopped = checked(lb_observer_stop());
    result.and_then(|result| stopped.map(|()| result))
}

/// Copies one of the lists that the shim keeps until the next run.
fn of_last_trace<T: Copy>(list: unsafe extern "C" fn(*mut usize) -> *const T) -> Result<Vec<T>> {
    let mut count = 0;
    // SAFETY: the shim returns `count` of them.
    unsafe {
        let items = list(&mut count);
        copy_lent_slice(items, count)
    }
}

/// Returns the calls of the last trace, in the order in which they began.
pub fn calls() -> Result<Vec<RawCall>> {
    of_last_trace(lb_observer_calls)
}

/// Returns the tensors that the outermost operators of the last trace read and returned.
pub fn accesses() -> Result<Vec<RawAccess>> {
    of_last_trace(lb_observer_accesses)
}

/// Returns the trainable tensors that the outermost operators of the last trace read.
pub fn weights_read() -> Result<Vec<RawWeight>> {
    of_last_trace(lb_observer_weights)
}

/// Returns the tensors that passed between the outermost operators of the last trace.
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

/// Appends to `known` the distinct calls that the shim has numbered since `known` was last brought up to date.
pub fn add_new_operators(known: &mut Vec<Operator>) -> Result<()> {
    for index in known.len()..lb_observer_signature_count() {
        // SAFETY: the string is copied before the next call of the shim.
        let signature: CallSignature = serde_json::from_str(&unsafe { copy_lent_text(lb_observer_signature(index)) }?)?;
        known.push(signature.into());
    }
    Ok(())
}

/// Runs `body`, and also returns the most bytes that the tensors which it allocated on `device` held at once.
pub fn peak_memory<T>(device: &Device, body: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
    // SAFETY: the handle holds a device.
    checked(unsafe { lb_memory_start(device.handle.get()) })?;
    let result = body();
    let peak = checked(lb_memory_stop());
    Ok((result?, peak? as u64))
}
