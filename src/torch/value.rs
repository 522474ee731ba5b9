//! libtorch's `IValue`, which unlike tch's can hold any object and costs nothing to pass.

use std::ffi::{c_char, c_void};

use anyhow::{Context, Result};
use latency_budget_core::model::Operand;
use tch::Tensor;

use super::ffi::{Owned, Pointer, c_text, checked, lent};

unsafe extern "C" {
    fn lb_value_free(value: Pointer);
    fn lb_value_none() -> Pointer;
    fn lb_value_bool(value: bool) -> Pointer;
    fn lb_value_int(value: i64) -> Pointer;
    fn lb_value_float(value: f64) -> Pointer;
    fn lb_value_complex(real: f64, imaginary: f64) -> Pointer;
    fn lb_value_text(text: *const c_char) -> Pointer;
    fn lb_value_device(name: *const c_char) -> Pointer;
    fn lb_value_tensor(tensor: *const c_void) -> Pointer;
    fn lb_value_copy(value: Pointer) -> Pointer;
    fn lb_value_tuple(items: *const Pointer, count: usize) -> Pointer;
    fn lb_value_dict(items: *const Pointer, count: usize) -> Pointer;
    fn lb_value_unpickle(bytes: *const u8, size: usize) -> Pointer;
    fn lb_value_describe(value: Pointer) -> *const c_char;
    fn lb_value_tensors(value: Pointer, sink: Pointer, take: unsafe extern "C" fn(Pointer, Pointer));
}

pub struct Value(Owned);

// SAFETY, for each call below: its arguments outlive it, and a value that it returns is new.
impl Value {
    /// # Safety
    /// `pointer` must be a new `IValue` from the latest shim call.
    pub unsafe fn adopt(pointer: Pointer) -> Result<Self> {
        unsafe { Owned::new(pointer, lb_value_free) }.map(Self)
    }

    pub fn get(&self) -> Pointer {
        self.0.get()
    }

    pub fn none() -> Result<Self> {
        unsafe { Self::adopt(lb_value_none()) }
    }

    pub fn bool(value: bool) -> Result<Self> {
        unsafe { Self::adopt(lb_value_bool(value)) }
    }

    pub fn int(value: i64) -> Result<Self> {
        unsafe { Self::adopt(lb_value_int(value)) }
    }

    pub fn float(value: f64) -> Result<Self> {
        unsafe { Self::adopt(lb_value_float(value)) }
    }

    pub fn complex(real: f64, imaginary: f64) -> Result<Self> {
        unsafe { Self::adopt(lb_value_complex(real, imaginary)) }
    }

    pub fn text(text: &str) -> Result<Self> {
        unsafe { Self::adopt(lb_value_text(c_text(text)?.as_ptr())) }
    }

    pub fn device(name: &str) -> Result<Self> {
        unsafe { Self::adopt(lb_value_device(c_text(name)?.as_ptr())) }
    }

    pub fn tensor(tensor: &Tensor) -> Result<Self> {
        unsafe { Self::adopt(lb_value_tensor(tensor.as_ptr().cast())) }
    }

    /// Serves as a list too: the shim converts it to what a schema asks for.
    pub fn tuple(items: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        Self::container(items, lb_value_tuple)
    }

    pub fn dict<'a>(entries: impl IntoIterator<Item = (&'a str, Result<Self>)>) -> Result<Self> {
        Self::container(entries.into_iter().flat_map(|(key, value)| [Self::text(key), value]), lb_value_dict)
    }

    fn container(
        items: impl IntoIterator<Item = Result<Self>>,
        build: unsafe extern "C" fn(*const Pointer, usize) -> Pointer,
    ) -> Result<Self> {
        let items = items.into_iter().collect::<Result<Vec<_>>>()?;
        let pointers: Vec<Pointer> = items.iter().map(Self::get).collect();
        unsafe { Self::adopt(build(pointers.as_ptr(), pointers.len())) }
    }

    /// Reads what `torch.save` wrote, onto the CPU.
    pub fn unpickle(bytes: &[u8]) -> Result<Self> {
        unsafe { Self::adopt(lb_value_unpickle(bytes.as_ptr(), bytes.len())) }
    }

    pub fn deep_copy(&self) -> Result<Self> {
        unsafe { Self::adopt(lb_value_copy(self.get())) }
    }

    pub fn describe(&self) -> Result<Operand> {
        Ok(serde_json::from_str(&unsafe { lent(lb_value_describe(self.get())) }?)?)
    }

    pub fn only_tensor(&self) -> Result<Tensor> {
        self.tensors()?.pop().context("it is not a tensor")
    }

    /// Every tensor within it, depth first.
    pub fn tensors(&self) -> Result<Vec<Tensor>> {
        unsafe extern "C" fn take(sink: Pointer, tensor: Pointer) {
            // SAFETY: `sink` is the vector below, and the shim gives up the tensor.
            unsafe { (*sink.cast::<Vec<Tensor>>()).push(Tensor::from_ptr(tensor.cast())) }
        }
        let mut tensors: Vec<Tensor> = Vec::new();
        unsafe { lb_value_tensors(self.get(), (&raw mut tensors).cast(), take) };
        checked(tensors)
    }
}
