//! Runs a session through ONNX Runtime's I/O binding, by which chosen outputs stay on the GPU. An ordinary run copies
//! every output to the host. A decoder's key-value cache would then be copied there and back in each step, which no
//! real server does.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use anyhow::Result;

use super::api::{Api, Handle, Owned, Release, Text};

/// The header's `OrtDeviceAllocator`.
const DEVICE_ALLOCATOR: c_int = 0;
/// The header's `OrtMemTypeDefault`.
const DEFAULT_MEMORY: c_int = 0;

/// Says for each output of a run whether it goes to the host's memory or stays in the device's.
pub struct Destinations {
    host: Owned,
    device: Owned,
    stays_on_the_device: Vec<bool>,
}

/// Returns the runtime's description of one device's memory.
fn memory(api: &'static Api, name: &'static CStr, index: usize) -> Result<Owned> {
    // SAFETY: the runtime may keep the name, which is static.
    let create =
        |out| unsafe { api.create_memory_info(name.as_ptr(), DEVICE_ALLOCATOR, index as c_int, DEFAULT_MEMORY, out) };
    api.own(Release::MemoryInfo, create)
}

impl Destinations {
    /// `device` is the runtime's name for a kind of memory, such as `Cuda`. `stays_on_the_device` has an entry for each
    /// output.
    pub fn new(device: &'static CStr, index: usize, stays_on_the_device: Vec<bool>) -> Result<Self> {
        let api = Api::get()?;
        Ok(Self { host: memory(api, c"Cpu", 0)?, device: memory(api, device, index)?, stays_on_the_device })
    }

    /// Binds the inputs and the outputs, runs the session, and waits for its outputs. Binding an input copies it to the
    /// device if it is not there, so all of this is part of the timed run.
    ///
    /// # Safety
    /// The session, the options and the inputs are live, and `outputs` has an empty place for each of `output_names`.
    pub(super) unsafe fn run(
        &self,
        session: Handle,
        options: Handle,
        inputs: impl Iterator<Item = (Text, Handle)>,
        output_names: &[Text],
        outputs: &mut [Handle],
    ) -> Result<()> {
        let api = self.host.api;
        unsafe {
            let binding = api.own(Release::Binding, |out| api.create_binding(session, out))?;
            for (name, value) in inputs {
                api.bind_input(binding.handle, name, value)?;
            }
            for (name, stays) in output_names.iter().zip(&self.stays_on_the_device) {
                api.bind_output(binding.handle, *name, if *stays { self.device.handle } else { self.host.handle })?;
            }
            api.run_with_binding(session, options, binding.handle)?;
            api.synchronize_outputs(binding.handle)?;

            let allocator = api.allocator()?;
            let mut values = null_mut();
            let mut count = 0;
            api.bound_outputs(binding.handle, allocator, &mut values, &mut count)?;
            outputs.iter_mut().take(count).enumerate().for_each(|(index, output)| *output = *values.add(index));
            api.free(allocator, values.cast())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Feeds, Library, Options, Session};
    use crate::synthetic;

    #[test]
    fn a_bound_run_gives_what_a_plain_one_does_and_its_output_can_be_carried() {
        Library::chosen().unwrap().fetch(|_| {}).unwrap();
        let chain = synthetic::chain(3).unwrap();
        let session = Session::open(chain.path(), &Options::default()).unwrap();
        let mut feeds = Feeds::new(&chain.inputs, &chain.outputs).unwrap();
        feeds.bind(Destinations::new(c"Cpu", 0, vec![true]).unwrap());
        // Each run adds its input three times to itself.
        for expected in [2.0, 8.0] {
            let mut outputs = feeds.empty_outputs();
            session.run(&feeds, None, &mut outputs).unwrap();
            let view = outputs.view(0).unwrap().unwrap();
            assert_eq!(view.element.numbers(view.bytes).collect::<Vec<_>>(), [expected]);
            feeds.carry(0, &mut outputs, 0);
        }
    }
}
