//! The device that a profile names, or the reason that it is missing.

use std::ffi::{CStr, c_char};
use std::path::Path;

use anyhow::{Result, bail};
use latency_budget_core::backend::{Unavailable, run_warnings};
use latency_budget_core::profile::{DeviceChoice, Setup};
use latency_budget_core::system::gpu_driver::has_nvidia_driver;

use super::ffi::{Owned, Pointer, checked, lent};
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

pub struct Device {
    pub name: String,
    pub handle: Value,
    /// Where tch puts tensors for it.
    pub placement: tch::Device,
    pub asynchronous: bool,
}

// SAFETY, for each call below: `handle` holds a device, and outlives the call.
impl Device {
    pub fn open(choice: DeviceChoice) -> Result<Self> {
        let placement = match choice {
            DeviceChoice::Cpu => tch::Device::Cpu,
            DeviceChoice::Cuda(index) => cuda(index)?,
            DeviceChoice::Mps => mps()?,
            DeviceChoice::Auto => match cuda(0) {
                Err(error) if error.is::<Unavailable>() => mps().unwrap_or(tch::Device::Cpu),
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

    /// Applies the CUDA settings, or returns a warning that they do not apply.
    pub fn configure(&self, setup: &Setup) -> Result<Option<String>> {
        if !self.placement.is_cuda() {
            return Ok(run_warnings::idle_cuda_settings(setup, &self.name));
        }
        if let Some(benchmark) = setup.cudnn_benchmark {
            tch::Cuda::cudnn_set_benchmark(benchmark);
        }
        checked(setup.tf32.map(|allow| lb_allow_tf32(allow)))?;
        Ok(None)
    }

    pub fn synchronize(&self) -> Result<()> {
        if self.asynchronous { checked(unsafe { lb_device_synchronize(self.handle.get()) }) } else { Ok(()) }
    }

    pub fn empty_cache(&self) -> Result<()> {
        if self.asynchronous { checked(unsafe { lb_device_empty_cache(self.handle.get()) }) } else { Ok(()) }
    }
}

/// `Unavailable` only where there is no such GPU to use. One that is there and does not work is another error.
fn cuda(index: usize) -> Result<tch::Device> {
    let unavailable = |reason: &str| Err(Unavailable(format!("cuda:{index} is not available: {reason}")).into());
    let broken = |reason: String| match has_nvidia_driver() {
        true => bail!("cuda:{index} cannot be used: {reason}"),
        false => unavailable("there is no NVIDIA driver"),
    };
    // The linker drops this library as unneeded, and CUDA then looks absent.
    match load_library(Path::new(CUDA_LIBRARY)).map_err(|error| error.to_string()) {
        Ok(()) => {}
        // macOS names it in the middle.
        Err(error) if error.starts_with(CUDA_LIBRARY) || cfg!(target_os = "macos") => {
            return unavailable("this libtorch is a CPU-only build");
        }
        Err(error) => return broken(format!("libtorch's CUDA libraries did not load: {error}")),
    }
    let mut count = 0;
    // SAFETY: the string is read at once.
    let warning = match unsafe { lent(lb_cuda_count(&mut count)) } {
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

fn mps() -> Result<tch::Device, Unavailable> {
    let reason = || Unavailable("mps is not available: it needs Apple silicon".to_owned());
    tch::utils::has_mps().then_some(tch::Device::Mps).ok_or_else(reason)
}

/// This thread is in inference mode until the result is dropped.
pub fn inference_mode() -> Result<Owned> {
    // SAFETY: these two are a pair.
    unsafe { Owned::new(lb_inference_enter(), lb_inference_leave) }
}

/// The version of libtorch that this was built with.
pub fn torch_version() -> String {
    // SAFETY: the shim returns a string literal.
    unsafe { CStr::from_ptr(lb_torch_version()) }.to_string_lossy().into_owned()
}
