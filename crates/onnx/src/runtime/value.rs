//! Creates ONNX Runtime's values and reads them. A value is an input or an output of a run: usually a tensor, but it
//! may be a sequence, a map or an empty optional. Only values in the host's memory may be read or viewed.

use std::ptr::null_mut;

use anyhow::Result;
use latency_budget_core::model::{Detail, Operand, Values, elements_in};

use super::api::{Api, Handle, Owned, Release};
use crate::array::{Array, ElementType};

// These are the header's codes for the kinds of value.
const TENSOR: i32 = 1;
const SEQUENCE: i32 = 2;
const MAP: i32 = 3;
/// ONNX's code for the element type of a tensor of texts.
const TEXT: i32 = 8;

/// An input tensor. The runtime allocates it, and so aligns it as it does its own.
pub(super) struct Tensor {
    pub value: Owned,
    data: *mut u8,
    /// The length of `data`. It is zero for a tensor that must not be written.
    bytes: usize,
}

impl Tensor {
    /// Creates a tensor with the shape of `array`, and copies its values in.
    pub fn new(api: &'static Api, array: &Array) -> Result<Self> {
        let shape = &array.shape;
        let allocator = api.allocator()?;
        let mut data = null_mut();
        // SAFETY: the shape outlives the call, and the value owns its data.
        let value = unsafe {
            let create = |out| api.create_tensor(allocator, shape.as_ptr(), shape.len(), array.element.code, out);
            let value = api.own(Release::Value, create)?;
            api.tensor_data(value.handle, &mut data).map(|()| value)?
        };
        let mut tensor = Self { value, data, bytes: array.element.bytes_for(shape) };
        tensor.fill(&array.bytes);
        Ok(tensor)
    }

    /// Wraps a value that `fill` leaves as it is.
    pub fn fixed(value: Owned) -> Self {
        Self { value, data: null_mut(), bytes: 0 }
    }

    /// Overwrites the tensor's values with the start of `bytes`, which may be longer.
    pub fn fill(&mut self, bytes: &[u8]) {
        if self.bytes > 0 {
            // SAFETY: the data has that length, and no run is reading it.
            unsafe { std::slice::from_raw_parts_mut(self.data, self.bytes) }.copy_from_slice(&bytes[..self.bytes]);
        }
    }
}

/// Returns the kind of a value, or `None` for an optional output that is empty. Most of the runtime's functions crash
/// on one of those.
///
/// # Safety
/// `value` is a live value of the runtime's.
unsafe fn kind_of(api: &Api, value: Handle) -> Result<Option<i32>> {
    let mut is_there = 0;
    let mut kind = 0;
    unsafe {
        api.has_value(value, &mut is_there)?;
        (is_there != 0).then(|| api.value_type(value, &mut kind).map(|()| kind)).transpose()
    }
}

/// Returns the code of a tensor's element type and its shape, or `None` for any other value.
///
/// # Safety
/// `value` is a live value of the runtime's.
pub(super) unsafe fn type_of(api: &'static Api, value: Handle) -> Result<Option<(i32, Vec<i64>)>> {
    let mut rank = 0;
    let mut code = 0;
    unsafe {
        if kind_of(api, value)? != Some(TENSOR) {
            return Ok(None);
        }
        let description = api.own(Release::TensorDescription, |out| api.describe_tensor(value, out))?;
        api.element_type(description.handle, &mut code)?;
        api.rank(description.handle, &mut rank)?;
        let mut shape = vec![0; rank];
        api.dimensions(description.handle, shape.as_mut_ptr(), rank).map(|()| Some((code, shape)))
    }
}

/// Reads a tensor of texts as a list.
///
/// # Safety
/// `value` is a live tensor of `count` texts.
unsafe fn texts(api: &Api, value: Handle, count: usize) -> Result<Values> {
    let text = |index| unsafe {
        let mut length = 0;
        api.text_length(value, index, &mut length)?;
        let mut bytes = vec![0; length];
        api.text(value, length, index, bytes.as_mut_ptr())?;
        Ok(Operand::Text(String::from_utf8_lossy(&bytes).into_owned()))
    };
    Ok(Values { layout: Operand::List((0..count).map(text).collect::<Result<_>>()?), tensors: Vec::new() })
}

/// Copies any value into the core's form. A map, such as a classifier's probabilities by label, is read as a list of
/// two: its keys and its values.
///
/// # Safety
/// `value` is a live value of the runtime's.
pub(super) unsafe fn read(api: &'static Api, value: Handle, detail: Detail) -> Result<Values> {
    let opaque = Values { layout: Operand::Opaque, tensors: Vec::new() };
    let mut count = 0;
    unsafe {
        let Some(kind) = kind_of(api, value)? else { return Ok(Values { layout: Operand::None, ..opaque }) };
        if kind == SEQUENCE || kind == MAP {
            api.item_count(value, &mut count)?;
            let allocator = api.allocator()?;
            let item = |index| api.own(Release::Value, |out| api.item(value, index as i32, allocator, out));
            let items = (0..count).map(|index| read(api, item(index)?.handle, detail));
            return items.collect::<Result<Vec<_>>>().map(Values::list);
        }
        if let Some((TEXT, shape)) = type_of(api, value)? {
            return texts(api, value, elements_in(&shape) as usize);
        }
        let Some(View { element, shape, bytes }) = view(api, value)? else { return Ok(opaque) };
        let bytes = if detail == Detail::Contents { bytes } else { &[] };
        Ok(Values::tensor(shape, element.name, element.numbers(bytes)))
    }
}

/// The numbers of a tensor, borrowed from the runtime's memory.
pub struct View<'a> {
    pub element: &'static ElementType,
    pub shape: Vec<i64>,
    pub bytes: &'a [u8],
}

/// Borrows the numbers of a value, or returns `None` if it is not a tensor of numbers.
///
/// # Safety
/// `value` is a value of the runtime's that outlives the result.
pub(super) unsafe fn view<'a>(api: &'static Api, value: Handle) -> Result<Option<View<'a>>> {
    let mut data = null_mut();
    unsafe {
        let Some((code, shape)) = type_of(api, value)? else { return Ok(None) };
        let Some(element) = ElementType::with_code(code) else { return Ok(None) };
        api.tensor_data(value, &mut data)?;
        let length = element.bytes_for(&shape);
        Ok(Some(View {
            element,
            shape,
            bytes: if length == 0 { &[] } else { std::slice::from_raw_parts(data, length) },
        }))
    }
}
