//! Finds out whether NVIDIA's driver is installed. A machine without a GPU may skip a profile, whereas a GPU that does
//! not work must fail it. CUDA's own errors do not tell those two apart, so the back ends ask here.
#![allow(unsafe_code)]

/// Returns whether the driver's library can be loaded.
pub fn has_nvidia_driver() -> bool {
    // SAFETY: the name is NUL-terminated, and the library stays loaded.
    !unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY) }.is_null()
}
