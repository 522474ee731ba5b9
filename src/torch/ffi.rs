//! The boundary with the C++ shim: its errors, strings and owned objects.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use latency_budget_core::backend::libtorch_errors::cause_of;

pub type Pointer = *mut c_void;

unsafe extern "C" {
    safe fn lb_error() -> *const c_char;
}

/// Passes on `result`, unless the shim call that gave it caught an exception.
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
pub unsafe fn lent(text: *const c_char) -> Result<String> {
    let text = checked(text)?;
    // SAFETY: a call that did not fail returns a NUL-terminated string.
    Ok(unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// # Safety
/// `items` and `count` must come from the latest shim call on this thread.
pub unsafe fn lent_slice<T: Clone>(items: *const T, count: usize) -> Result<Vec<T>> {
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

/// An object of the shim's, freed on drop.
pub struct Owned {
    pointer: Pointer,
    free: unsafe extern "C" fn(Pointer),
}

impl Owned {
    /// # Safety
    /// `pointer` must be the result of the latest shim call, and `free` the function that frees it.
    pub unsafe fn new(pointer: Pointer, free: unsafe extern "C" fn(Pointer)) -> Result<Self> {
        checked(pointer).map(|pointer| Self { pointer, free })
    }

    pub fn get(&self) -> Pointer {
        self.pointer
    }
}

/// One that callers on several threads run at once.
#[derive(Clone)]
pub struct Shared(Arc<Owned>);

// SAFETY: only TorchScript modules and packages with a runner for each caller are shared, and libtorch allows both.
unsafe impl Send for Shared {}

impl Shared {
    #[expect(clippy::arc_with_non_send_sync, reason = "see above")]
    pub fn new(owned: Owned) -> Self {
        Self(Arc::new(owned))
    }

    pub fn get(&self) -> Pointer {
        self.0.get()
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: promised by the caller of `new`.
        unsafe { (self.free)(self.pointer) }
    }
}
