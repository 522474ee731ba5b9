//! A tensor as plain bytes, which no runtime owns.
//!
//! The generator of inputs and the reader of input files both return an `Array`. A back end chooses the `Buffer` that
//! holds the bytes, and wraps that in a tensor of its own runtime.

use anyhow::{Context, Result, ensure};

use super::codec::Codec;
use super::dtype::DType;

/// The most memory that the inputs of one profile may take together.
pub const MAX_INPUT_BYTES: u64 = 16 << 30;

/// A tensor's type, shape and elements.
#[derive(Clone, Debug, PartialEq)]
pub struct Array<Bytes = Vec<u8>> {
    pub dtype: DType,
    pub shape: Vec<i64>,
    /// The elements are little-endian and in row-major order. A random input has more of them than its shape takes,
    /// so that each run can take another window of them.
    pub bytes: Bytes,
}

/// Returns the number of elements in a tensor of this shape. It saturates, and counts a negative size as zero.
pub fn elements_in(shape: &[i64]) -> u64 {
    shape.iter().fold(1, |product: u64, size| product.saturating_mul(u64::try_from(*size).unwrap_or(0)))
}

/// Returns the message for an input file whose elements are of a type that cannot be used.
pub fn unsupported_dtype(name: &str) -> String {
    format!("its dtype `{name}` is not supported; convert it with astype()")
}

impl Array {
    /// Makes an array of these numbers, in the type that `Codec::for_making` chooses for `dtype`. A float is rounded
    /// to its type, but a number that an integer or boolean type cannot hold exactly is an error.
    pub fn from_numbers(dtype: DType, shape: &[i64], numbers: &[f64]) -> Result<Self> {
        ensure!(numbers.len() as u64 >= elements_in(shape), "it has fewer values than its shape takes");
        let codec = Codec::for_making(dtype);
        let mut remaining = numbers.iter();
        let bytes = codec.encode(numbers.len(), || *remaining.next().expect("the numbers were counted"));
        if !codec.dtype.is_float() {
            for (stored, number) in codec.decode(&bytes).zip(numbers) {
                ensure!(stored == *number, "{dtype} cannot hold {number}");
            }
        }
        Ok(Self { dtype: codec.dtype, shape: shape.to_vec(), bytes })
    }

    /// Returns the same numbers in another type, by the rules of `from_numbers`.
    pub fn convert(self, dtype: DType) -> Result<Self> {
        if self.dtype == dtype {
            return Ok(self);
        }
        let codec = Codec::of(self.dtype).with_context(|| unsupported_dtype(self.dtype.name()))?;
        Self::from_numbers(dtype, &self.shape, &codec.decode(&self.bytes).collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_type_refuses_a_number_that_it_would_change() {
        let error = |dtype, number| Array::from_numbers(dtype, &[2], &[1.0, number]).unwrap_err().to_string();
        assert_eq!(error(DType::Int64, 0.5), "int64 cannot hold 0.5");
        assert_eq!(error(DType::Uint8, 256.0), "uint8 cannot hold 256");
        assert_eq!(error(DType::Bool, 2.0), "bool cannot hold 2");
    }

    #[test]
    fn a_conversion_keeps_the_numbers_or_names_the_type_that_it_cannot_read() {
        let halves = Array::from_numbers(DType::Float16, &[2], &[-2.0, 3.0]).unwrap();
        assert_eq!(halves.convert(DType::Int16).unwrap().bytes, [0xfe, 0xff, 3, 0]);
        let complex = Array { dtype: DType::Complex64, shape: vec![1], bytes: vec![0; 8] };
        assert!(complex.convert(DType::Float32).unwrap_err().to_string().contains("`complex64` is not supported"));
    }
}
