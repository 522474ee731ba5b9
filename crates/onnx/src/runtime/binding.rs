//! I/O binding, by which an output stays on the device. A plain run copies every output to the host, and a decoder's
//! cache would then go there and back in each step.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use anyhow::Result;

use super::api::{Api, Handle, Owned, Release, Text};

const DEVICE_ALLOCATOR: c_int = 0;
const DEFAULT_MEMORY: c_int = 0;

/// Where each output of a run goes.
pub struct Destinations {
    host: Owned,
    device: Owned,
    stays_on_the_device: Vec<bool>,
}

fn memory(api: &'static Api, name: &'static CStr, index: usize) -> Result<Owned> {
    // SAFETY: the runtime may keep the name, which is static.
    let create =
        |out| unsafe { api.create_memory_info(name.as_ptr(), DEVICE_ALLOCATOR, index as c_int, DEFAULT_MEMORY, out) };
    api.own(Release::MemoryInfo, create)
}

impl Destinations {
    /// `device` is the runtime's name for a kind of memory, such as `Cuda`.
    pub fn new(device: &'static CStr, index: usize, stays_on_the_device: Vec<bool>) -> Result<Self> {
        let api = Api::get()?;
        Ok(Self { host: memory(api, c"Cpu", 0)?, device: memory(api, device, index)?, stays_on_the_device })
    }

    /// Binding an input copies it to the device if it is not there, so all of this is part of a run.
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

            let (allocator, mut values, mut count) = (api.allocator()?, null_mut(), 0);
            api.bound_outputs(binding.handle, allocator, &mut values, &mut count)?;
            outputs.iter_mut().take(count).enumerate().for_each(|(index, output)| *output = *values.add(index));
            api.free(allocator, values.cast())
        }
    }
}

#[test]
fn a_bound_run_gives_what_a_plain_one_does_and_its_output_can_be_carried() {
    use super::{Options, Session};
    use crate::synthetic;

    super::Library::chosen().unwrap().fetch(|_| {}).unwrap();
    let chain = synthetic::chain(3).unwrap();
    let (session, mut feeds) = (Session::open(chain.path(), &Options::default()).unwrap(), chain.feeds().unwrap());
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
