//! Brings in the operators that libtorch itself does not have.

use std::ffi::CStr;
use std::path::Path;

use anyhow::{Result, bail};

use super::ffi::{c_path, checked};

unsafe extern "C" {
    safe fn lb_define_python_operators();
}

/// Those of PT2E, torchao and transformers. Call this after `custom_ops`, whose libraries may have their own.
pub fn define_python_operators() -> Result<()> {
    checked(lb_define_python_operators())
}

/// Loads a library for good, for the operators that it registers.
pub fn load_library(path: &Path) -> Result<()> {
    // SAFETY: the path is NUL-terminated, and dlerror has a message after a failure.
    unsafe {
        if libc::dlopen(c_path(path)?.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            bail!("{}", CStr::from_ptr(libc::dlerror()).to_string_lossy());
        }
    }
    Ok(())
}

/// Libraries built against PyTorch link this one, and lack this executable's search path. Where it
/// does not load, their own error says why.
pub fn load_umbrella_library() {
    let _ = load_library(Path::new("libtorch.so"));
}
