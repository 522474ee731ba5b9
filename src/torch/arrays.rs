//! Wraps the core's arrays of plain bytes in libtorch's tensors.
//!
//! The core generates inputs and reads them from files without knowing any runtime. This file is where its results
//! become tensors, always on the CPU.

use anyhow::Result;
use latency_budget_core::backend::inputs::InputGenerator;
use latency_budget_core::model::{Array, Buffer};
use latency_budget_core::profile::Contents;
use tch::{Device, Kind, Tensor};

use super::element::ElementType;

/// A tensor of bytes that the core fills in place.
pub struct TensorBuffer {
    /// The tensor is contiguous and on the CPU, and nothing else has a handle to it.
    tensor: Tensor,
    /// This many bytes at its start have been written.
    filled: usize,
}

impl Buffer for TensorBuffer {
    fn allocate(capacity: usize) -> Result<Self> {
        Ok(Self { tensor: Tensor::f_empty([i64::try_from(capacity)?], (Kind::Uint8, Device::Cpu))?, filled: 0 })
    }

    fn push_bytes(&mut self, bytes: &[u8]) {
        assert!(bytes.len() <= self.tensor.numel() - self.filled, "the buffer is full");
        if !bytes.is_empty() {
            let start = self.tensor.data_ptr().cast::<u8>();
            // SAFETY: the tensor has room for the bytes, which cannot lie within it while it is borrowed mutably.
            unsafe { start.add(self.filled).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            self.filled += bytes.len();
        }
    }

    fn filled(&self) -> &[u8] {
        match self.filled {
            // An empty tensor has a null pointer.
            0 => &[],
            // SAFETY: these bytes have been written, and they live as long as the tensor does.
            length => unsafe { std::slice::from_raw_parts(self.tensor.data_ptr().cast(), length) },
        }
    }
}

/// Returns all the elements of `array` as one row, including any beyond its shape. They are copied only if they must
/// be cast to become `element`.
pub fn flat_tensor(array: Array<TensorBuffer>, element: ElementType) -> Result<Tensor> {
    element.cast(&ElementType::from(array.dtype).reinterpret(&array.bytes.tensor)?)
}

/// Returns `array` as a tensor of its shape, cast to `element`.
pub fn tensor(array: Array<TensorBuffer>, element: ElementType) -> Result<Tensor> {
    let shape = array.shape.clone();
    Ok(flat_tensor(array, element)?.f_view(shape.as_slice())?)
}

/// Returns a tensor of the numbers that a profile lists.
pub fn listed_tensor(shape: &[i64], element: ElementType, numbers: &[f64]) -> Result<Tensor> {
    let Array { dtype, shape, bytes } = Array::from_numbers(element.dtype()?, shape, numbers)?;
    tensor(Array { dtype, shape, bytes: TensorBuffer::copy_of(&bytes)? }, element)
}

/// Generates a tensor that is not one of the profile's inputs, such as a stand-in for a missing weight. Its seed is
/// drawn from libtorch's generator, so `tch::manual_seed` decides its values.
pub fn seeded_tensor(shape: &[i64], element: ElementType, contents: Contents) -> Result<Tensor> {
    let seed = Tensor::f_randint(i64::MAX, [1], (Kind::Int64, Device::Cpu))?.f_int64_value(&[0])?;
    tensor(InputGenerator::new(seed as u64).tensor(element.dtype()?, shape, contents)?, element)
}

#[cfg(test)]
mod tests {
    use latency_budget_core::model::DType;

    use super::*;

    #[test]
    fn a_tensor_gets_the_same_values_as_plain_bytes_do_where_they_are_drawn_and_where_they_are_copied() {
        let shape = [1_100_000];
        let contents = Contents::Uniform { low: 0.0, high: 256.0 };
        let plain: Array = InputGenerator::new(3).series(DType::Uint8, &shape, contents).unwrap();
        let array = InputGenerator::new(3).series(DType::Uint8, &shape, contents).unwrap();
        assert!(Vec::<u8>::try_from(flat_tensor(array, DType::Uint8.into()).unwrap()).unwrap() == plain.bytes);
    }

    #[test]
    fn libtorch_reads_the_generated_values_in_every_type_and_shape() {
        for dtype in DType::all() {
            for shape in [&[][..], &[2, 3], &[4, 0]] {
                let array = InputGenerator::new(0).tensor(dtype, shape, Contents::Fill(1.0)).unwrap();
                let ones = tensor(array, dtype.into()).unwrap();
                assert_eq!((ElementType::of(&ones), ones.size()), (dtype.into(), shape.to_vec()));
                let as_floats = ElementType::FLOAT32.cast(&ones).unwrap();
                assert!(as_floats.equal(&Tensor::ones(shape, tch::kind::FLOAT_CPU)), "{dtype} {shape:?}");
            }
        }
    }
}
