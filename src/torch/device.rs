//! Opens the device that a profile names, which is the CPU, a CUDA GPU or Apple's MPS. It keeps two failures apart. On
//! a machine that has no such device the device is *unavailable*, for which a profile can be skipped. A GPU that is
//! there but does not work is an ordinary error, so that a broken driver cannot pass for a machine without one. This
//! file also has libtorch's inference mode and its version.

use std::ffi::{CStr, c_char};
use std::path::Path;

use anyhow::{Result, anyhow};
use latency_budget_core::backend::{LoadError, run_warnings};
use latency_budget_core::profile::{DeviceChoice, Setup};
use latency_budget_core::system::gpu_driver::has_nvidia_driver;

use super::ffi::{Owned, Pointer, checked, copy_lent_text};
use super::libraries::load_library;
use super::value::Value;

unsafe extern "C" {
    safe fn lb_torch_version() -> *const c_char;
    fn lb_cuda_count(count: *mut i32) -> *const c_char;
    fn lb_device_select(device: Pointer);
    fn lb_device_synchronize(device: Pointer);
    fn lb_device_empty_cache(device: Pointer);
    safe fn lb_allow_tf32(allow: bool);
    fn lb_inference_enter() -> Pointer;
    fn lb_inference_leave(mode: Pointer);
}

const CUDA_LIBRARY: &str = "libtorch_cuda.so";

/// A device that has been found and selected.
pub struct Device {
    /// PyTorch's name for it, such as `cpu` or `cuda:0`.
    pub name: String,
    /// The same device in the form that the shim takes.
    pub handle: Value,
    /// The same device in the form that tch takes.
    pub placement: tch::Device,
    /// Whether a call returns before the device has done its work.
    pub asynchronous: bool,
}

// SAFETY, for each call below: `handle` holds a device, and outlives the call.
impl Device {
    /// Finds the device, and makes it this thread's current one. `Auto` takes the first that is available of CUDA, MPS
    /// and the CPU.
    pub fn open(choice: DeviceChoice) -> Result<Self, LoadError> {
        let placement = match choice {
            DeviceChoice::Cpu => tch::Device::Cpu,
            DeviceChoice::Cuda(index) => cuda(index)?,
            DeviceChoice::Mps => mps()?,
            DeviceChoice::Auto => match cuda(0) {
                Err(LoadError::Unavailable(_)) => mps().unwrap_or(tch::Device::Cpu),
                found_or_broken => found_or_broken?,
            },
        };
        let name = match placement {
            tch::Device::Cuda(index) => format!("cuda:{index}"),
            tch::Device::Mps => "mps".to_owned(),
            _ => "cpu".to_owned(),
        };
        let device = Self { handle: Value::device(&name)?, asynchronous: name != "cpu", name, placement };
        checked(unsafe { lb_device_select(device.handle.get()) })?;
        Ok(device)
    }

    /// Applies the profile's CUDA settings. On any other device, it returns a warning if the profile has some.
    pub fn configure(&self, setup: &Setup) -> Result<Option<String>> {
        if !self.placement.is_cuda() {
            return Ok(run_warnings::unused_cuda_settings(setup, &self.name));
        }
        if let Some(benchmark) = setup.cudnn_benchmark {
            tch::Cuda::cudnn_set_benchmark(benchmark);
        }
        checked(setup.tf32.map(|allow| lb_allow_tf32(allow)))?;
        Ok(None)
    }

    /// Waits until the device has finished all the work that it was given.
    pub fn synchronize(&self) -> Result<()> {
        if self.asynchronous { checked(unsafe { lb_device_synchronize(self.handle.get()) }) } else { Ok(()) }
    }

    /// Makes an accelerator's allocator give back the memory that it keeps for reuse.
    pub fn empty_cache(&self) -> Result<()> {
        if self.asynchronous { checked(unsafe { lb_device_empty_cache(self.handle.get()) }) } else { Ok(()) }
    }
}

/// Loads libtorch's CUDA library, and checks that the GPU with this index exists.
fn cuda(index: usize) -> Result<tch::Device, LoadError> {
    let unavailable = |reason: &str| Err(LoadError::Unavailable(format!("cuda:{index} is not available: {reason}")));
    let broken = |reason: String| match has_nvidia_driver() {
        true => Err(LoadError::Failed(anyhow!("cuda:{index} cannot be used: {reason}"))),
        false => unavailable("there is no NVIDIA driver"),
    };
    // The linker drops this library as unneeded, so CUDA would look absent unless it were loaded here.
    match load_library(Path::new(CUDA_LIBRARY)).map_err(|error| error.to_string()) {
        Ok(()) => {}
        // The error begins with the library's name if that file itself is missing. macOS words it differently, and has
        // no CUDA.
        Err(error) if error.starts_with(CUDA_LIBRARY) || cfg!(target_os = "macos") => {
            return unavailable("this libtorch is a CPU-only build");
        }
        Err(error) => return broken(format!("libtorch's CUDA libraries did not load: {error}")),
    }
    let mut count = 0;
    // SAFETY: the string is copied before the next call of the shim.
    let warning = match unsafe { copy_lent_text(lb_cuda_count(&mut count)) } {
        Ok(warning) => warning,
        Err(error) => return broken(error.to_string()),
    };
    match count as usize {
        0 if !warning.is_empty() => broken(warning),
        0 => unavailable("the CUDA libraries loaded, but found no NVIDIA driver or no device"),
        count if index >= count => unavailable(&format!("the last device is cuda:{}", count - 1)),
        _ => Ok(tch::Device::Cuda(index)),
    }
}

fn mps() -> Result<tch::Device, LoadError> {
    let reason = || LoadError::Unavailable("mps is not available: it needs Apple silicon".to_owned());
    tch::utils::has_mps().then_some(tch::Device::Mps).ok_or_else(reason)
}

/// Puts this thread in PyTorch's inference mode until the result is dropped.
pub fn inference_mode() -> Result<Owned> {
    // SAFETY: `lb_inference_leave` frees what `lb_inference_enter` returns.
    unsafe { Owned::new(lb_inference_enter(), lb_inference_leave) }
}

/// Returns the version of libtorch that the shim was compiled against.
pub fn torch_version() -> String {
    // SAFETY: the shim returns a string literal.
    unsafe { CStr::from_ptr(lb_torch_version()) }.to_string_lossy().into_owned()
}
