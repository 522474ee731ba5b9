//! Finds the device that a profile asks for. There are three outcomes, and they must be kept apart. The device may
//! work. It may be missing, which a profile can turn into a skip. Or it may be present and broken, which is always an
//! error.

use anyhow::{Result, ensure};
use latency_budget_core::profile::DeviceChoice;
use latency_budget_core::system::gpu_driver::has_nvidia_driver;

use crate::runtime::{Api, Cuda, LIBRARY_VARIABLE, Library, Options, Session};
use crate::synthetic;

/// The result of looking for a device.
pub enum FoundDevice {
    Cpu,
    /// A session has been opened on this GPU, so it works.
    Cuda(Cuda),
    /// This machine or this build of ONNX Runtime lacks the device, for the reason given.
    Missing(String),
}

/// Looks for a device. An error means that the device is there and does not work, or that ONNX Runtime cannot be
/// loaded.
pub fn find(choice: DeviceChoice) -> Result<FoundDevice> {
    Ok(match choice {
        DeviceChoice::Cpu => FoundDevice::Cpu,
        DeviceChoice::Cuda(index) => find_cuda(index)?,
        DeviceChoice::Auto => match find_cuda(0)? {
            FoundDevice::Missing(_) => FoundDevice::Cpu,
            found => found,
        },
        DeviceChoice::Mps => FoundDevice::Missing("mps is not available: ONNX models run on cpu or cuda".to_owned()),
    })
}

fn find_cuda(index: usize) -> Result<FoundDevice> {
    let missing = |reason: String| FoundDevice::Missing(format!("cuda:{index} is not available: {reason}"));
    if Library::chosen()?.fetched.is_some() || !Api::get()?.has_cuda()? {
        let fix = format!("set {LIBRARY_VARIABLE} to the libonnxruntime of a CUDA build");
        return Ok(missing(format!("this ONNX Runtime is a CPU-only build; {fix}")));
    }

    // ONNX Runtime looks for a driver and a device only when it opens a session.
    let cuda = Cuda::at(index);
    let options = Options { cuda: Some(cuda), ..Options::default() };
    let Err(error) = Session::open(synthetic::chain(1)?.path(), &options) else { return Ok(FoundDevice::Cuda(cuda)) };
    let reason = format!("ONNX Runtime's CUDA provider did not start: {error:#}");
    ensure!(lacks_device(&reason, has_nvidia_driver()), "cuda:{index} cannot be used: {reason}");
    Ok(missing(reason))
}

/// Returns whether CUDA's `error` means that there is no such GPU. The text is not enough to tell, since CUDA gives the
/// same error for a missing driver as for one that is too old.
fn lacks_device(error: &str, has_driver: bool) -> bool {
    let absent = ["no CUDA-capable device", "invalid device ordinal", "Invalid device ID", "stub library"];
    !has_driver || absent.iter().any(|phrase| error.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_driver_is_not_a_missing_device() {
        let insufficient = "CUDA failure 35: CUDA driver version is insufficient for CUDA runtime version";
        assert!(lacks_device(insufficient, false) && !lacks_device(insufficient, true));
        assert!(!lacks_device("libcudnn.so.9: cannot open shared object file", true));
        assert!(lacks_device("CUDA failure 100: no CUDA-capable device is detected", true));
    }
}
