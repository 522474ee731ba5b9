//! The inputs and the outputs of a run, in ONNX Runtime's own memory. [`Feeds`] is built once and used for many runs,
//! so that a timed run has nothing to convert. Between runs an input can be given new values, or can take over an
//! output of the last run without a copy.

use std::ffi::CString;
use std::ptr::null_mut;

use anyhow::Result;
use latency_budget_core::model::{Detail, Values};

use super::api::{Api, Handle, Owned, Release, Text, c_string};
use super::binding::Destinations;
use super::value::{self, Tensor, View};
use crate::array::Array;

/// A list of names as C takes it, which is an array of pointers.
pub(super) struct Names {
    /// These keep the strings alive.
    _owned: Vec<CString>,
    pub pointers: Vec<Text>,
}

impl Names {
    fn new<'a>(names: impl Iterator<Item = &'a String>) -> Result<Self> {
        let owned: Vec<CString> = names.map(c_string).collect::<Result<_>>()?;
        Ok(Self { pointers: owned.iter().map(|name| name.as_ptr()).collect(), _owned: owned })
    }
}

/// The inputs of a run, and the names of its outputs.
pub struct Feeds {
    api: &'static Api,
    tensors: Vec<Tensor>,
    /// The handle of each of `tensors`, in the array that C takes.
    pub(super) handles: Vec<Handle>,
    pub(super) names: Names,
    pub(super) output_names: Names,
    /// If this is `None`, every output is copied to the host.
    pub(super) destinations: Option<Destinations>,
}

impl Feeds {
    /// Copies the named `inputs` into the runtime's memory. `outputs` are the names of the outputs that a run is to
    /// return.
    pub fn new(inputs: &[(String, Array)], outputs: &[String]) -> Result<Self> {
        let api = Api::get()?;
        let tensors: Vec<Tensor> = inputs.iter().map(|(_, array)| Tensor::new(api, array)).collect::<Result<_>>()?;
        Ok(Self {
            api,
            handles: tensors.iter().map(|tensor| tensor.value.handle).collect(),
            tensors,
            names: Names::new(inputs.iter().map(|(name, _)| name))?,
            output_names: Names::new(outputs.iter())?,
            destinations: None,
        })
    }

    /// Makes the runs leave some outputs on the device. Such an output may only be carried, and never viewed or read.
    pub fn bind(&mut self, destinations: Destinations) {
        self.destinations = Some(destinations);
    }

    /// Overwrites an input's values with the start of `bytes`.
    pub fn fill(&mut self, input: usize, bytes: &[u8]) {
        self.tensors[input].fill(bytes);
    }

    /// Replaces an input with a copy of `array`, which may have another shape. `fill` then leaves that input alone.
    pub fn set(&mut self, input: usize, array: &Array) -> Result<()> {
        Tensor::new(self.api, array).map(|tensor| self.replace(input, tensor.value))
    }

    /// Replaces an input with an output of the last run, which is moved and not copied. `fill` then leaves that input
    /// alone.
    pub fn carry(&mut self, input: usize, outputs: &mut Outputs, output: usize) {
        let handle = std::mem::replace(&mut outputs.handles[output], null_mut());
        self.replace(input, Owned { api: self.api, handle, release: Release::Value });
    }

    fn replace(&mut self, input: usize, value: Owned) {
        self.handles[input] = value.handle;
        self.tensors[input] = Tensor::fixed(value);
    }

    /// Borrows an input's numbers, or returns `None` if it is not a tensor of numbers.
    pub fn view(&self, input: usize) -> Result<Option<View<'_>>> {
        // SAFETY: the value lives for as long as `self` is borrowed.
        unsafe { value::view(self.api, self.handles[input]) }
    }

    /// Returns an input's shape, or `None` if it is not a tensor. The tensor may be on a device.
    pub fn shape(&self, input: usize) -> Result<Option<Vec<i64>>> {
        // SAFETY: the value is live.
        Ok(unsafe { value::type_of(self.api, self.handles[input]) }?.map(|(_, shape)| shape))
    }

    /// Returns the empty places in which one run will put its outputs.
    pub fn empty_outputs(&self) -> Outputs {
        Outputs { api: self.api, handles: vec![null_mut(); self.output_names.pointers.len()] }
    }
}

/// The outputs of one run, which are freed when this is dropped.
pub struct Outputs {
    api: &'static Api,
    /// A handle is null before the run, and after its output has been carried.
    pub(super) handles: Vec<Handle>,
}

// SAFETY: each points only to what it owns, and the runtime's values belong to no thread.
unsafe impl Send for Feeds {}
unsafe impl Send for Outputs {}

impl Outputs {
    /// Borrows an output's numbers, or returns `None` if it is gone or is not a tensor of numbers.
    pub fn view(&self, output: usize) -> Result<Option<View<'_>>> {
        let handle = self.handles[output];
        // SAFETY: a run made it, and it lives as long as this is borrowed.
        if handle.is_null() { Ok(None) } else { unsafe { value::view(self.api, handle) } }
    }

    /// Copies the outputs that are still here into the core's form.
    pub fn read(&self, detail: Detail) -> Result<Vec<Values>> {
        let made = self.handles.iter().filter(|handle| !handle.is_null());
        // SAFETY: a run made each of them.
        made.map(|handle| unsafe { value::read(self.api, *handle, detail) }).collect()
    }
}

impl Drop for Outputs {
    fn drop(&mut self) {
        // SAFETY: each is a run's value, or null.
        self.handles.iter().for_each(|handle| unsafe { self.api.release(Release::Value, *handle) });
    }
}
