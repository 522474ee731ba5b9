//! The type of a tensor's elements. tch's `Kind` lacks the wider unsigned ones, and fails on a tensor that has one.

use std::ffi::c_void;
use std::fmt;

use anyhow::{Context, Result};
use latency_budget_core::profile::DType;
use tch::{Kind, Tensor};

use super::ffi::Pointer;
use super::value::Value;

unsafe extern "C" {
    fn lb_tensor_type(tensor: *const c_void) -> i32;
    fn lb_tensor_cast(tensor: *const c_void, element: i32) -> Pointer;
    fn lb_tensor_reinterpret(tensor: *const c_void, element: i32) -> Pointer;
}

/// By libtorch's number for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element(i32);

/// PyTorch's name, libtorch's number, an archive's number, and the codes in a `.npy` and a `.safetensors` file.
const ELEMENTS: [(&str, i32, i64, [&str; 2]); 21] = [
    ("uint8", 0, 1, ["u1", "U8"]),
    ("int8", 1, 2, ["i1", "I8"]),
    ("int16", 2, 3, ["i2", "I16"]),
    ("int32", 3, 4, ["i4", "I32"]),
    ("int64", 4, 5, ["i8", "I64"]),
    ("float16", 5, 6, ["f2", "F16"]),
    ("float32", 6, 7, ["f4", "F32"]),
    ("float64", 7, 8, ["f8", "F64"]),
    ("complex32", 8, 9, ["", ""]),
    ("complex64", 9, 10, ["c8", "C64"]),
    ("complex128", 10, 11, ["c16", ""]),
    ("bool", 11, 12, ["b1", "BOOL"]),
    ("bfloat16", 15, 13, ["", "BF16"]),
    ("float8_e5m2", 23, 30, ["", "F8_E5M2"]),
    ("float8_e4m3fn", 24, 29, ["", "F8_E4M3"]),
    ("float8_e5m2fnuz", 25, 32, ["", "F8_E5M2FNUZ"]),
    ("float8_e4m3fnuz", 26, 31, ["", "F8_E4M3FNUZ"]),
    ("uint16", 27, 28, ["u2", "U16"]),
    ("uint32", 28, 34, ["u4", "U32"]),
    ("uint64", 29, 35, ["u8", "U64"]),
    ("float8_e8m0fnu", 44, 33, ["", "F8_E8M0"]),
];

// SAFETY, for each call below: the tensor outlives it, and the number is one of libtorch's.
impl Element {
    pub const INT64: Self = Self(4);
    pub const FLOAT32: Self = Self(6);

    pub fn of(tensor: &Tensor) -> Self {
        Self(unsafe { lb_tensor_type(tensor.as_ptr().cast()) })
    }

    pub fn named(name: &str) -> Option<Self> {
        ELEMENTS.iter().find(|row| row.0 == name).map(|row| Self(row.1))
    }

    pub fn in_archive(number: i64) -> Result<Self> {
        let row = ELEMENTS.iter().find(|row| row.2 == number);
        row.map(|row| Self(row.1)).with_context(|| format!("the scalar type {number} is not supported"))
    }

    pub fn stored_as(code: &str) -> Option<Self> {
        ELEMENTS.iter().find(|row| row.3.contains(&code)).map(|row| Self(row.1))
    }

    /// `None` for one that libtorch only stores.
    pub fn kind(self) -> Option<Kind> {
        use Kind::*;
        let first =
            [Uint8, Int8, Int16, Int, Int64, Half, Float, Double, ComplexHalf, ComplexFloat, ComplexDouble, Bool];
        first.get(self.0 as usize).copied().or((self.name() == "bfloat16").then_some(BFloat16))
    }

    pub fn number(self) -> i32 {
        self.0
    }

    fn name(self) -> &'static str {
        ELEMENTS.iter().find(|row| row.1 == self.0).map_or("a quantized or packed type", |row| row.0)
    }

    /// Whether a model computes in it. An 8-bit float is only stored, so `dtype` leaves it alone.
    pub fn is_float(self) -> bool {
        self.has_fractions() && !self.name().starts_with("float8")
    }

    pub fn has_fractions(self) -> bool {
        self.name().contains("float")
    }

    pub fn is_complex(self) -> bool {
        self.name().starts_with("complex")
    }

    pub fn bytes(self) -> Result<usize> {
        let widest = Tensor::f_empty([16], (Kind::Uint8, tch::Device::Cpu))?;
        Ok(16 / self.reinterpret(&widest)?.numel())
    }

    pub fn cast(self, tensor: &Tensor) -> Result<Tensor> {
        unsafe { Value::adopt(lb_tensor_cast(tensor.as_ptr().cast(), self.0)) }?.only_tensor()
    }

    /// The same bytes as elements of this type.
    pub fn reinterpret(self, tensor: &Tensor) -> Result<Tensor> {
        unsafe { Value::adopt(lb_tensor_reinterpret(tensor.as_ptr().cast(), self.0)) }?.only_tensor()
    }

    pub fn zeros(self, shape: &[i64], device: tch::Device) -> Result<Tensor> {
        self.cast(&Tensor::f_zeros(shape, (Kind::Uint8, device))?)
    }
}

impl From<DType> for Element {
    fn from(dtype: DType) -> Self {
        Self::named(&dtype.to_string()).expect("a profile's types have PyTorch's names")
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[test]
fn every_name_is_the_one_that_libtorch_has_for_the_number() {
    for (name, number, ..) in ELEMENTS {
        let bytes = Tensor::zeros([16], (Kind::Uint8, tch::Device::Cpu));
        let described = Value::tensor(&Element(number).reinterpret(&bytes).unwrap()).unwrap().describe().unwrap();
        assert_eq!(described.tensors()[0].dtype, name);
    }
}
