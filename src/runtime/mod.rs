//! Loads and runs models. Only this module names libtorch or holds `unsafe`.
#![allow(unsafe_code)]
#![allow(clippy::unit_arg, reason = "`checked` wraps every shim call, those that return nothing too")]

mod compiled;
mod device;
mod export;
mod ffi;
mod format;
mod inputs;
mod model;
mod npy;
mod observer;
pub mod process;
mod reference;
mod rust_model;
mod script;
#[cfg(test)]
mod simulated_device;
mod sniff;
mod tape;
mod torch_model;
mod value;
mod warnings;
mod weights;
mod zip_file;

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
pub use tch;

pub use device::{Unavailable, inference_mode, torch_version};
pub use model::{Activity, Model, Probe, Segment};
pub use reference::WORKLOAD;
pub use rust_model::{LayerGuard, RustModels, layer};
pub use torch_model::TorchModel;

use crate::profile::{Allocator, ModelSource, Setup};
use device::Device;
use format::Format;
use sniff::FileKind;

/// The state of the process that a profile asks for. Some of it can be set only once.
pub struct Runtime {
    setup: Setup,
    device: Rc<Device>,
    pub threads: usize,
    pub allocator: Allocator,
    pub warnings: Vec<String>,
}

impl Runtime {
    /// Fails with `Unavailable` if the machine lacks the device.
    pub fn start(setup: &Setup) -> Result<Self> {
        let allocator = process::use_allocator(setup.allocator);
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = setup.threads.unwrap_or(cpus);
        let mut warnings = Vec::new();
        if threads > cpus {
            warnings.push(format!(
                "`threads` is {threads}, but the CPU quota allows {cpus}: they will wait for each other. Use threads = \"all\""
            ));
        }
        tch::set_num_threads(threads as i32);
        static INTER_OP: std::sync::Once = std::sync::Once::new();
        INTER_OP.call_once(|| tch::set_num_interop_threads(threads as i32));
        let device = Device::open(setup.device)?;
        warnings.extend(device.configure(setup)?);
        if !setup.custom_ops.is_empty() {
            process::load_umbrella_library();
        }
        for library in &setup.custom_ops {
            process::load_library(library)
                .with_context(|| format!("cannot load {} from `custom_ops`", library.display()))?;
        }
        Ok(Self { setup: setup.clone(), device: Rc::new(device), threads, allocator, warnings })
    }

    pub fn device_name(&self) -> &str {
        &self.device.name
    }

    pub fn load(&self, source: &ModelSource, rust_models: &RustModels) -> Result<TorchModel> {
        let format = self.open(source, rust_models).with_context(|| format!("cannot load {source}"))?;
        TorchModel::new(format, &self.setup, Rc::clone(&self.device))
    }

    /// The calibration workload.
    pub fn reference(&self) -> Result<impl FnMut() -> Result<()> + use<>> {
        reference::workload()
    }

    fn open(&self, source: &ModelSource, rust_models: &RustModels) -> Result<Box<dyn Format>> {
        let (setup, device) = (&self.setup, &*self.device);
        let path = match source {
            ModelSource::File(path) => path,
            ModelSource::Rust(name) => return Ok(Box::new(rust_models.build(name, only_forward(setup)?, device)?)),
        };
        Ok(match sniff::identify(path)? {
            FileKind::TorchScript => Box::new(script::Script::load(path, setup, device)?),
            FileKind::Export => Box::new(export::Exported::load(path, only_forward(setup)?, device)?),
            FileKind::Compiled => Box::new(compiled::Package::load(path, only_forward(setup)?, device)?),
        })
    }
}

/// Why the machine lacks a device, if it does.
pub fn missing_device(choice: crate::profile::DeviceChoice) -> Option<String> {
    Some(Device::open(choice).err()?.downcast::<Unavailable>().ok()?.0)
}

fn only_forward(setup: &Setup) -> Result<&Setup> {
    ensure!(setup.method == "forward", "`method` applies to TorchScript only, and this model has one entry point");
    Ok(setup)
}

/// An error with its causes, and without the C++ backtrace that tch leaves in libtorch's messages.
pub fn explain(error: &anyhow::Error) -> String {
    format!("{error:#}").split("\nException raised from ").next().unwrap_or_default().to_owned()
}
