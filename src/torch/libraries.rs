//! Makes operators available that libtorch itself does not have. Some come from shared libraries, such as
//! torchvision's, which a profile lists in `custom_ops`. Others exist only in Python packages, and the shim has C++
//! versions of them. A worker loads both kinds before it loads the model.

use std::ffi::CStr;
use std::path::Path;

use anyhow::{Result, bail};

use super::ffi::{c_path, checked};

unsafe extern "C" {
    safe fn lb_define_python_operators();
}

/// Defines the operators of PT2E, torchao and transformers. This must come after `custom_ops` are loaded, so that a
/// library's own version of an operator is the one that is used.
pub fn define_python_operators() -> Result<()> {
    checked(lb_define_python_operators())
}

/// Loads a shared library for the rest of the process, so that it registers its operators.
pub fn load_library(path: &Path) -> Result<()> {
    // SAFETY: the path is NUL-terminated, and dlerror has a message after a failure.
    unsafe {
        if libc::dlopen(c_path(path)?.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            bail!("{}", CStr::from_ptr(libc::dlerror()).to_string_lossy());
        }
    }
    Ok(())
}

/// Loads `libtorch.so`. Libraries that were built against PyTorch depend on it, but lack this executable's search path
/// and could not find it. A failure is ignored here, since their own error then says what is missing.
pub fn load_umbrella_library() {
    let _ = load_library(Path::new("libtorch.so"));
}
