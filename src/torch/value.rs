//! A handle to libtorch's `IValue`, which is any value that a model can take or return: a tensor, a number or a
//! container. tch's own `IValue` is a Rust copy that is converted on every call, and cannot hold every type. This one
//! stays in C++, so passing it adds nothing to a model's time. shim/values.cpp has the other side.

use std::ffi::{c_char, c_void};

use anyhow::{Context, Result};
use latency_budget_core::model::Operand;
use tch::Tensor;

use super::ffi::{Owned, Pointer, c_text, checked, copy_lent_text};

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

/// An owned `IValue`.
pub struct Value(Owned);

// SAFETY, for each call below: its arguments outlive it, and a value that it returns is new.
impl Value {
    /// Takes ownership of a value that the shim returned, or returns the error of the call that failed to make it.
    ///
    /// # Safety
    /// `pointer` must be a new `IValue` from the latest shim call.
    pub unsafe fn adopt(pointer: Pointer) -> Result<Self> {
        unsafe { Owned::new(pointer, lb_value_free) }.map(Self)
    }

    /// Returns the pointer to pass to the shim. It is valid for as long as `self` is.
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

    /// Wraps a tensor without copying its data.
    pub fn tensor(tensor: &Tensor) -> Result<Self> {
        unsafe { Self::adopt(lb_value_tensor(tensor.as_ptr().cast())) }
    }

    /// Makes a tuple. It serves as a list too, since the shim converts it to whichever a schema asks for.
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

    /// Reads what `torch.save` wrote, and puts its tensors on the CPU.
    pub fn unpickle(bytes: &[u8]) -> Result<Self> {
        unsafe { Self::adopt(lb_value_unpickle(bytes.as_ptr(), bytes.len())) }
    }

    pub fn deep_copy(&self) -> Result<Self> {
        unsafe { Self::adopt(lb_value_copy(self.get())) }
    }

    /// Returns the value's nesting and plain contents, with the type and shape of each tensor.
    pub fn describe(&self) -> Result<Operand> {
        Ok(serde_json::from_str(&unsafe { copy_lent_text(lb_value_describe(self.get())) }?)?)
    }

    /// Returns the tensor of a value that is known to be a single one.
    pub fn only_tensor(&self) -> Result<Tensor> {
        self.tensors()?.pop().context("it is not a tensor")
    }

    /// Returns every tensor within the value, depth first. They share their data with it.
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
