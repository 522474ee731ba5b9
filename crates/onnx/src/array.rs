//! The tensors that go into ONNX Runtime and come out of it, as plain bytes.
//!
//! The core knows each type's name, size and encoding. This file adds only the number by which ONNX knows the type.

use anyhow::{Context, Result};
use latency_budget_core::model::{self, Codec, DType, Layout, Operand, Values, elements_in, unsupported_dtype};

/// A type that an input or an output can have.
#[derive(Debug)]
pub struct ElementType {
    pub dtype: DType,
    /// The type's number in ONNX's `TensorProto.DataType`.
    pub code: i32,
    /// PyTorch's name for the type.
    pub name: &'static str,
    /// The bytes that one element takes.
    pub size: usize,
}

static ELEMENTS: [ElementType; 13] = [
    ElementType::new(1, DType::Float32),
    ElementType::new(2, DType::Uint8),
    ElementType::new(3, DType::Int8),
    ElementType::new(4, DType::Uint16),
    ElementType::new(5, DType::Int16),
    ElementType::new(6, DType::Int32),
    ElementType::new(7, DType::Int64),
    ElementType::new(9, DType::Bool),
    ElementType::new(10, DType::Float16),
    ElementType::new(11, DType::Float64),
    ElementType::new(12, DType::Uint32),
    ElementType::new(13, DType::Uint64),
    ElementType::new(16, DType::BFloat16),
];

impl ElementType {
    const fn new(code: i32, dtype: DType) -> Self {
        Self { dtype, code, name: dtype.name(), size: dtype.size() }
    }

    /// Returns `None` for a type that this back end does not support, such as text.
    pub fn with_code(code: i32) -> Option<&'static Self> {
        ELEMENTS.iter().find(|element| element.code == code)
    }

    pub fn is_float(&self) -> bool {
        self.dtype.is_float()
    }

    /// Returns the bytes that a tensor of this type and shape takes.
    pub fn bytes_for(&self, shape: &[i64]) -> usize {
        (elements_in(shape) as usize).saturating_mul(self.size)
    }

    /// Returns the number in each element of `bytes`.
    pub fn numbers<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = f64> + use<'a> {
        Codec::of(self.dtype).expect("every listed type has a codec").decode(bytes)
    }
}

/// An array of the core's whose type ONNX Runtime takes.
#[derive(Clone)]
pub struct Array {
    pub element: &'static ElementType,
    pub shape: Vec<i64>,
    /// The elements are in row-major order. A random input has more of them than its shape takes.
    pub bytes: Vec<u8>,
}

impl Array {
    /// Takes over the bytes of `array`, without copying them.
    pub fn wrap(array: model::Array) -> Result<Self> {
        let element = ELEMENTS.iter().find(|element| element.dtype == array.dtype);
        let element = element.with_context(|| unsupported_dtype(array.dtype.name()))?;
        Ok(Self { element, shape: array.shape, bytes: array.bytes })
    }

    /// Makes an array of these numbers. It is an error if an integer type cannot hold one of them.
    pub fn from_numbers(dtype: DType, shape: &[i64], numbers: &[f64]) -> Result<Self> {
        Self::wrap(model::Array::from_numbers(dtype, shape, numbers)?)
    }

    /// Returns whether this is the series of a random input, of which each run takes another window.
    pub fn is_series(&self) -> bool {
        self.bytes.len() > self.element.bytes_for(&self.shape)
    }

    /// Returns the description of a tensor that has this array's type and the given shape.
    pub fn describe_with_shape(&self, shape: Vec<i64>) -> Operand {
        Operand::Tensor { shape, dtype: self.element.name.to_owned(), layout: Layout::Contiguous }
    }

    /// Returns the array in the form in which the candidate and the baseline exchange tensors.
    pub fn values(&self) -> Values {
        let first_window = &self.bytes[..self.element.bytes_for(&self.shape)];
        Values::tensor(self.shape.clone(), self.element.name, self.element.numbers(first_window))
    }
}
