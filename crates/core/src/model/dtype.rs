//! The one table of the types that a tensor's elements can have.
//!
//! It gives each type its name, its size, its kind and the codes by which files of arrays name it. A back end adds
//! only the number by which its own runtime knows the type.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The type of a tensor's elements.
// Messages between the controller and a worker name a variant by its position, so a new one goes at the end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DType {
    Float16,
    BFloat16,
    Float32,
    Float64,
    Float8E4m3fn,
    Float8E5m2,
    Float8E4m3fnuz,
    Float8E5m2fnuz,
    Float8E8m0fnu,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Int8,
    Int16,
    Int32,
    Int64,
    Bool,
    Complex32,
    Complex64,
    Complex128,
}

/// The kind of number that a type holds, whatever its size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NumberKind {
    Float,
    Signed,
    Unsigned,
    Bool,
    Complex,
}

/// One row of the table.
struct Row {
    dtype: DType,
    /// PyTorch's name for the type, which profiles and reports use too.
    name: &'static str,
    /// The bytes that one element takes.
    size: usize,
    kind: NumberKind,
    /// The type's code in the header of a `.npy` file, without the mark of the byte order.
    npy_code: Option<&'static str>,
    safetensors_code: Option<&'static str>,
}

const fn row(
    dtype: DType,
    name: &'static str,
    size: usize,
    kind: NumberKind,
    npy_code: Option<&'static str>,
    safetensors_code: Option<&'static str>,
) -> Row {
    Row { dtype, name, size, kind, npy_code, safetensors_code }
}

/// The commonest types come first, because messages list them in this order.
const TABLE: [Row; 21] = {
    use NumberKind::{Bool, Complex, Float, Signed, Unsigned};
    [
        row(DType::Float32, "float32", 4, Float, Some("f4"), Some("F32")),
        row(DType::Float16, "float16", 2, Float, Some("f2"), Some("F16")),
        row(DType::BFloat16, "bfloat16", 2, Float, None, Some("BF16")),
        row(DType::Float64, "float64", 8, Float, Some("f8"), Some("F64")),
        row(DType::Int64, "int64", 8, Signed, Some("i8"), Some("I64")),
        row(DType::Int32, "int32", 4, Signed, Some("i4"), Some("I32")),
        row(DType::Int16, "int16", 2, Signed, Some("i2"), Some("I16")),
        row(DType::Int8, "int8", 1, Signed, Some("i1"), Some("I8")),
        row(DType::Uint8, "uint8", 1, Unsigned, Some("u1"), Some("U8")),
        row(DType::Bool, "bool", 1, Bool, Some("b1"), Some("BOOL")),
        row(DType::Uint16, "uint16", 2, Unsigned, Some("u2"), Some("U16")),
        row(DType::Uint32, "uint32", 4, Unsigned, Some("u4"), Some("U32")),
        row(DType::Uint64, "uint64", 8, Unsigned, Some("u8"), Some("U64")),
        row(DType::Float8E4m3fn, "float8_e4m3fn", 1, Float, None, Some("F8_E4M3")),
        row(DType::Float8E5m2, "float8_e5m2", 1, Float, None, Some("F8_E5M2")),
        row(DType::Float8E4m3fnuz, "float8_e4m3fnuz", 1, Float, None, Some("F8_E4M3FNUZ")),
        row(DType::Float8E5m2fnuz, "float8_e5m2fnuz", 1, Float, None, Some("F8_E5M2FNUZ")),
        row(DType::Float8E8m0fnu, "float8_e8m0fnu", 1, Float, None, Some("F8_E8M0")),
        row(DType::Complex32, "complex32", 4, Complex, None, None),
        row(DType::Complex64, "complex64", 8, Complex, Some("c8"), Some("C64")),
        row(DType::Complex128, "complex128", 16, Complex, Some("c16"), None),
    ]
};

/// The complex types are the last rows of the table.
const COMPLEX_TYPES: usize = 3;

impl DType {
    /// Each type that a profile may name, with that name. They are all but the complex ones.
    pub const NAMES: &[(&str, Self)] = &{
        let mut names = [("", Self::Float32); TABLE.len() - COMPLEX_TYPES];
        let mut position = 0;
        while position < names.len() {
            let row = &TABLE[position];
            assert!(!matches!(row.kind, NumberKind::Complex));
            names[position] = (row.name, row.dtype);
            position += 1;
        }
        names
    };

    /// Returns every type, with the commonest first.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.dtype)
    }

    /// Returns the type that PyTorch calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        TABLE.iter().find(|row| row.name == name).map(|row| row.dtype)
    }

    /// Returns the type that a `.npy` file names by `code`, such as `f4`.
    pub fn with_npy_code(code: &str) -> Option<Self> {
        TABLE.iter().find(|row| row.npy_code == Some(code)).map(|row| row.dtype)
    }

    /// Returns the type that a `.safetensors` file names by `code`, such as `F32`.
    pub fn with_safetensors_code(code: &str) -> Option<Self> {
        TABLE.iter().find(|row| row.safetensors_code == Some(code)).map(|row| row.dtype)
    }

    const fn row(self) -> &'static Row {
        let mut position = 0;
        while TABLE[position].dtype as u8 != self as u8 {
            position += 1;
        }
        &TABLE[position]
    }

    /// Returns PyTorch's name for the type.
    pub const fn name(self) -> &'static str {
        self.row().name
    }

    /// Returns the bytes that one element takes.
    pub const fn size(self) -> usize {
        self.row().size
    }

    pub const fn kind(self) -> NumberKind {
        self.row().kind
    }

    /// Returns whether this is a real floating-point type, of any size.
    pub fn is_float(self) -> bool {
        self.kind() == NumberKind::Float
    }

    /// Returns the values that a profile may give to an integer or boolean type.
    pub fn whole_numbers(self) -> Range<f64> {
        let half_of_the_values = 2f64.powi(self.size() as i32 * 8 - 1);
        match self.kind() {
            NumberKind::Bool => 0.0..2.0,
            // The integers of TOML are signed, so they reach only the lower half of this type.
            NumberKind::Unsigned if self == Self::Uint64 => 0.0..half_of_the_values,
            NumberKind::Unsigned => 0.0..2.0 * half_of_the_values,
            _ => -half_of_the_values..half_of_the_values,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
