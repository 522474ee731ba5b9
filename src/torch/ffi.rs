//! Helpers for calling the C++ shim, which gives access to the parts of libtorch that tch does not cover. No C++
//! exception crosses into Rust: the shim catches it and keeps its message, and each call is wrapped in `checked` to
//! fetch that. This file also copies the strings and arrays that the shim lends, and frees the objects that it hands
//! over.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use latency_budget_core::backend::libtorch_errors::cause_of;

/// A pointer to a C++ object, whose type only the shim knows.
pub type Pointer = *mut c_void;

unsafe extern "C" {
    safe fn lb_error() -> *const c_char;
}

/// Returns `result`, or else the exception that the shim caught in the call which gave it. Fetching an error clears it.
pub fn checked<T>(result: T) -> Result<T> {
    let error = lb_error();
    if error.is_null() {
        return Ok(result);
    }
    // SAFETY: the shim's message is NUL-terminated, and lives until its next error.
    Err(anyhow!(cause_of(&unsafe { CStr::from_ptr(error) }.to_string_lossy())))
}

/// Copies a string that the shim has just lent.
///
/// # Safety
/// `text` must be the result of the latest shim call on this thread.
pub unsafe fn copy_lent_text(text: *const c_char) -> Result<String> {
    let text = checked(text)?;
    // SAFETY: a call that did not fail returns a NUL-terminated string.
    Ok(unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// Copies an array that the shim has just lent.
///
/// # Safety
/// `items` and `count` must come from the latest shim call on this thread.
pub unsafe fn copy_lent_slice<T: Clone>(items: *const T, count: usize) -> Result<Vec<T>> {
    let items = checked(items)?;
    // SAFETY: a call that did not fail returns `count` items.
    Ok(if count == 0 { Vec::new() } else { unsafe { std::slice::from_raw_parts(items, count) }.to_vec() })
}

pub fn c_text(text: &str) -> Result<CString> {
    CString::new(text).with_context(|| format!("{text:?} holds a NUL character"))
}

pub fn c_path(path: &Path) -> Result<CString> {
    CString::new(path.as_os_str().as_bytes()).context("the path holds a NUL character")
}

/// An object of the shim's, which is freed when this is dropped.
pub struct Owned {
    pointer: Pointer,
    free: unsafe extern "C" fn(Pointer),
}

impl Owned {
    /// Takes ownership of an object, or returns the error of the call that failed to make it.
    ///
    /// # Safety
    /// `pointer` must be the result of the latest shim call, and `free` the function that frees it.
    pub unsafe fn new(pointer: Pointer, free: unsafe extern "C" fn(Pointer)) -> Result<Self> {
        checked(pointer).map(|pointer| Self { pointer, free })
    }

    pub fn get(&self) -> Pointer {
        self.pointer
    }
}

/// A model of the shim's that callers on several threads can run at once. It is freed with its last clone.
#[derive(Clone)]
pub struct Shared(Arc<Owned>);

// SAFETY: only TorchScript modules and packages with a runner for each caller are shared, and libtorch allows both.
unsafe impl Send for Shared {}

impl Shared {
    #[expect(clippy::arc_with_non_send_sync, reason = "`Shared` is `Send`, although `Owned` is not")]
    pub fn new(owned: Owned) -> Self {
        Self(Arc::new(owned))
    }

    pub fn get(&self) -> Pointer {
        self.0.get()
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the caller of `new` promised that `free` is the function that frees `pointer`.
        unsafe { (self.free)(self.pointer) }
    }
}
