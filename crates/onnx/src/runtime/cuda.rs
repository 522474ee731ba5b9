//! The CUDA provider of the user's own library.

use std::ffi::CString;

use anyhow::{Result, ensure};
use latency_budget_core::backend::Unavailable;
use latency_budget_core::profile::{DeviceChoice, Setup};
use latency_budget_core::system::gpu_driver::has_nvidia_driver;

use super::api::{Api, Handle, Release, text};
use super::binding::Destinations;
use super::library::{Library, VARIABLE};
use super::session::{Options, Session};
use crate::synthetic;

#[derive(Clone, Copy)]
pub struct Cuda {
    pub index: usize,
    tf32: Option<bool>,
    search_algorithms: Option<bool>,
}

/// CUDA gives one error for no driver and for an old one.
fn lacks_device(error: &str, has_driver: bool) -> bool {
    let absent = ["no CUDA-capable device", "invalid device ordinal", "Invalid device ID", "stub library"];
    !has_driver || absent.iter().any(|phrase| error.contains(phrase))
}

impl Cuda {
    /// `None` for the CPU.
    pub fn chosen(choice: DeviceChoice) -> Result<Option<Self>> {
        let at = |index| Self { index, tf32: None, search_algorithms: None }.checked();
        match choice {
            DeviceChoice::Cpu => Ok(None),
            DeviceChoice::Cuda(index) => at(index).map(Some),
            DeviceChoice::Auto => match at(0) {
                Err(error) if error.is::<Unavailable>() => Ok(None),
                found_or_broken => found_or_broken.map(Some),
            },
            DeviceChoice::Mps => Err(Unavailable("mps is not available: ONNX models run on cpu or cuda".into()).into()),
        }
    }

    pub fn with(self, setup: &Setup) -> Self {
        Self { tf32: setup.tf32, search_algorithms: setup.cudnn_benchmark, ..self }
    }

    /// For runs that leave these outputs on the device.
    pub fn keeping(self, outputs: Vec<bool>) -> Result<Destinations> {
        Destinations::new(c"Cuda", self.index, outputs)
    }

    fn checked(self) -> Result<Self> {
        let unavailable = |reason: String| Unavailable(format!("cuda:{} is not available: {reason}", self.index));
        if Library::chosen()?.fetched.is_some() || !Api::get()?.has_cuda()? {
            let fix = format!("set {VARIABLE} to the libonnxruntime of a CUDA build");
            return Err(unavailable(format!("this ONNX Runtime is a CPU-only build; {fix}")).into());
        }
        // Only a session finds out whether there is a driver and a device.
        let tried = Session::open(synthetic::chain(1)?.path(), &Options { cuda: Some(self), ..Options::default() });
        let Err(error) = tried else { return Ok(self) };
        let reason = format!("ONNX Runtime's CUDA provider did not start: {error:#}");
        ensure!(lacks_device(&reason, has_nvidia_driver()), "cuda:{} cannot be used: {reason}", self.index);
        Err(unavailable(reason).into())
    }

    pub(super) fn add_to(self, api: &'static Api, options: Handle) -> Result<()> {
        let search = |wanted| if wanted { "EXHAUSTIVE" } else { "HEURISTIC" };
        let settings = [
            (c"device_id", Some(self.index.to_string())),
            (c"use_tf32", self.tf32.map(|allowed| u8::from(allowed).to_string())),
            (c"cudnn_conv_algo_search", self.search_algorithms.map(|wanted| search(wanted).to_owned())),
        ];
        let given =
            settings.into_iter().filter_map(|(key, value)| Some(text(value?).map(|value| (key.as_ptr(), value))));
        let (keys, values): (Vec<_>, Vec<CString>) = given.collect::<Result<_>>()?;
        let pointers: Vec<_> = values.iter().map(|value| value.as_ptr()).collect();
        // SAFETY: both lists have one length and outlive the calls, which copy what they are given.
        unsafe {
            let cuda = api.own(Release::CudaOptions, |out| api.create_cuda_options(out))?;
            api.update_cuda_options(cuda.handle, keys.as_ptr(), pointers.as_ptr(), keys.len())?;
            api.add_cuda(options, cuda.handle)
        }
    }
}

#[test]
fn an_old_driver_is_not_a_missing_device() {
    let insufficient = "CUDA failure 35: CUDA driver version is insufficient for CUDA runtime version";
    assert!(lacks_device(insufficient, false) && !lacks_device(insufficient, true));
    assert!(!lacks_device("libcudnn.so.9: cannot open shared object file", true));
    assert!(lacks_device("CUDA failure 100: no CUDA-capable device is detected", true));
}
