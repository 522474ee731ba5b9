//! Tells a machine without a GPU from one whose GPU does not work, which CUDA's own errors do not.
#![allow(unsafe_code)]

pub fn has_nvidia_driver() -> bool {
    // SAFETY: the name is NUL-terminated, and the library stays loaded.
    !unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY) }.is_null()
}
