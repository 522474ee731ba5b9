//! The type of a tensor's elements, as libtorch numbers it.
//!
//! tch has `Kind` for this, but that lacks the wider unsigned types and fails on a tensor that has one. The names and
//! sizes of the types are in the core's `DType`, and this file adds only the numbers by which PyTorch knows them.

use std::ffi::c_void;
use std::fmt;

use anyhow::{Context, Result};
use latency_budget_core::model::{DType, NumberKind};
use tch::{Kind, Tensor};

use super::ffi::Pointer;
use super::value::Value;

unsafe extern "C" {
    fn lb_tensor_type(tensor: *const c_void) -> i32;
    fn lb_tensor_cast(tensor: *const c_void, element: i32) -> Pointer;
    fn lb_tensor_reinterpret(tensor: *const c_void, element: i32) -> Pointer;
}

/// A value of libtorch's `c10::ScalarType`. It may be one that the core has no `DType` for, such as a quantized type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ElementType(i32);

/// The numbers by which PyTorch knows one type.
struct Numbers {
    dtype: DType,
    /// The type's number in `c10::ScalarType`.
    in_libtorch: i32,
    /// The type's number in the schema of a `torch.export` archive.
    in_archive: i64,
}

const NUMBERS: [Numbers; 21] = [
    Numbers { dtype: DType::Uint8, in_libtorch: 0, in_archive: 1 },
    Numbers { dtype: DType::Int8, in_libtorch: 1, in_archive: 2 },
    Numbers { dtype: DType::Int16, in_libtorch: 2, in_archive: 3 },
    Numbers { dtype: DType::Int32, in_libtorch: 3, in_archive: 4 },
    Numbers { dtype: DType::Int64, in_libtorch: 4, in_archive: 5 },
    Numbers { dtype: DType::Float16, in_libtorch: 5, in_archive: 6 },
    Numbers { dtype: DType::Float32, in_libtorch: 6, in_archive: 7 },
    Numbers { dtype: DType::Float64, in_libtorch: 7, in_archive: 8 },
    Numbers { dtype: DType::Complex32, in_libtorch: 8, in_archive: 9 },
    Numbers { dtype: DType::Complex64, in_libtorch: 9, in_archive: 10 },
    Numbers { dtype: DType::Complex128, in_libtorch: 10, in_archive: 11 },
    Numbers { dtype: DType::Bool, in_libtorch: 11, in_archive: 12 },
    Numbers { dtype: DType::BFloat16, in_libtorch: 15, in_archive: 13 },
    Numbers { dtype: DType::Float8E5m2, in_libtorch: 23, in_archive: 30 },
    Numbers { dtype: DType::Float8E4m3fn, in_libtorch: 24, in_archive: 29 },
    Numbers { dtype: DType::Float8E5m2fnuz, in_libtorch: 25, in_archive: 32 },
    Numbers { dtype: DType::Float8E4m3fnuz, in_libtorch: 26, in_archive: 31 },
    Numbers { dtype: DType::Uint16, in_libtorch: 27, in_archive: 28 },
    Numbers { dtype: DType::Uint32, in_libtorch: 28, in_archive: 34 },
    Numbers { dtype: DType::Uint64, in_libtorch: 29, in_archive: 35 },
    Numbers { dtype: DType::Float8E8m0fnu, in_libtorch: 44, in_archive: 33 },
];

// SAFETY, for each call below: the tensor outlives the call, and the number is one of libtorch's.
impl ElementType {
    pub const INT64: Self = Self(4);
    pub const FLOAT32: Self = Self(6);

    pub fn of(tensor: &Tensor) -> Self {
        Self(unsafe { lb_tensor_type(tensor.as_ptr().cast()) })
    }

    /// Returns the type that PyTorch calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        DType::named(name).map(Self::from)
    }

    /// Returns the type that has this number in a `torch.export` archive.
    pub fn in_archive(number: i64) -> Result<Self> {
        let row = NUMBERS.iter().find(|row| row.in_archive == number);
        row.map(|row| Self(row.in_libtorch)).with_context(|| format!("the scalar type {number} is not supported"))
    }

    fn known_dtype(self) -> Option<DType> {
        NUMBERS.iter().find(|row| row.in_libtorch == self.0).map(|row| row.dtype)
    }

    /// Returns the core's type, or fails for a quantized or packed one.
    pub fn dtype(self) -> Result<DType> {
        self.known_dtype().with_context(|| format!("{self} is not supported here"))
    }

    /// Returns tch's type, or `None` for one that libtorch can store but hardly compute in.
    pub fn kind(self) -> Option<Kind> {
        Some(match self.known_dtype()? {
            DType::Uint8 => Kind::Uint8,
            DType::Int8 => Kind::Int8,
            DType::Int16 => Kind::Int16,
            DType::Int32 => Kind::Int,
            DType::Int64 => Kind::Int64,
            DType::Float16 => Kind::Half,
            DType::BFloat16 => Kind::BFloat16,
            DType::Float32 => Kind::Float,
            DType::Float64 => Kind::Double,
            DType::Complex32 => Kind::ComplexHalf,
            DType::Complex64 => Kind::ComplexFloat,
            DType::Complex128 => Kind::ComplexDouble,
            DType::Bool => Kind::Bool,
            _ => return None,
        })
    }

    /// Returns the type's number in `c10::ScalarType`, for passing to the shim.
    pub fn number(self) -> i32 {
        self.0
    }

    /// Returns whether this is a floating type that models compute in. An 8-bit float is not, since it only stores
    /// quantized values, and so a profile's `dtype` leaves it alone.
    pub fn is_float(self) -> bool {
        self.known_dtype().is_some_and(|dtype| dtype.is_float() && dtype.size() > 1)
    }

    /// Returns whether this is any real floating type, including an 8-bit one.
    pub fn has_fractions(self) -> bool {
        self.known_dtype().is_some_and(DType::is_float)
    }

    pub fn is_complex(self) -> bool {
        self.known_dtype().is_some_and(|dtype| dtype.kind() == NumberKind::Complex)
    }

    /// Returns the bytes that one element takes.
    pub fn bytes(self) -> Result<usize> {
        Ok(self.dtype()?.size())
    }

    /// Converts `tensor` to this type. It is not copied if it has this type already.
    pub fn cast(self, tensor: &Tensor) -> Result<Tensor> {
        unsafe { Value::adopt(lb_tensor_cast(tensor.as_ptr().cast(), self.0)) }?.only_tensor()
    }

    /// Returns a view of the same bytes as elements of this type.
    pub fn reinterpret(self, tensor: &Tensor) -> Result<Tensor> {
        unsafe { Value::adopt(lb_tensor_reinterpret(tensor.as_ptr().cast(), self.0)) }?.only_tensor()
    }

    pub fn zeros(self, shape: &[i64], device: tch::Device) -> Result<Tensor> {
        self.cast(&Tensor::f_zeros(shape, (Kind::Uint8, device))?)
    }
}

impl From<DType> for ElementType {
    fn from(dtype: DType) -> Self {
        Self(NUMBERS.iter().find(|row| row.dtype == dtype).expect("every type is listed").in_libtorch)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.known_dtype().map_or("a quantized or packed type", DType::name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_has_the_name_and_the_size_that_libtorch_has_for_its_number() {
        for dtype in DType::all() {
            let bytes = Tensor::zeros([16], (Kind::Uint8, tch::Device::Cpu));
            let tensor = ElementType::from(dtype).reinterpret(&bytes).unwrap();
            let described = Value::tensor(&tensor).unwrap().describe().unwrap();
            assert_eq!(described.tensors()[0].dtype, dtype.name());
            assert_eq!(tensor.numel() * dtype.size(), 16, "{dtype}");
        }
    }
}
