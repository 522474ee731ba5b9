//! Wraps the core's arrays of plain bytes in libtorch's tensors.
//!
//! The core generates inputs and reads them from files without knowing any runtime. This file is where its results
//! become tensors, always on the CPU.

use anyhow::Result;
use latency_budget_core::backend::inputs::InputGenerator;
use latency_budget_core::model::Array;
use latency_budget_core::profile::Contents;
use tch::{Device, Kind, Tensor};

use super::element::Element;

/// Returns all the elements of `array` as one row, cast to `element`. That includes any beyond its shape.
pub fn flat_tensor(array: Array, element: Element) -> Result<Tensor> {
    let bytes = Tensor::f_from_data_size(&array.bytes, &[array.bytes.len() as i64], Kind::Uint8)?;
    // An input can be gigabytes, so its first copy is freed before a cast makes a third.
    drop(array.bytes);
    element.cast(&Element::from(array.dtype).reinterpret(&bytes)?)
}

/// Returns `array` as a tensor of its shape, cast to `element`.
pub fn tensor(array: Array, element: Element) -> Result<Tensor> {
    let shape = array.shape.clone();
    Ok(flat_tensor(array, element)?.f_view(shape.as_slice())?)
}

/// Generates a tensor that is not one of the profile's inputs, such as a stand-in for a missing weight. Its seed is
/// drawn from libtorch's generator, so `tch::manual_seed` decides its values.
pub fn seeded_tensor(shape: &[i64], element: Element, contents: Contents) -> Result<Tensor> {
    let seed = Tensor::f_randint(i64::MAX, [1], (Kind::Int64, Device::Cpu))?.f_int64_value(&[0])?;
    tensor(InputGenerator::new(seed as u64).tensor(element.dtype()?, shape, contents)?, element)
}

#[cfg(test)]
mod tests {
    use latency_budget_core::model::DType;

    use super::*;

    #[test]
    fn libtorch_reads_the_generated_values_in_every_type_and_shape() {
        for dtype in DType::all() {
            for shape in [&[][..], &[2, 3], &[4, 0]] {
                let array = InputGenerator::new(0).tensor(dtype, shape, Contents::Fill(1.0)).unwrap();
                let ones = tensor(array, dtype.into()).unwrap();
                assert_eq!((Element::of(&ones), ones.size()), (dtype.into(), shape.to_vec()));
                let as_floats = Element::FLOAT32.cast(&ones).unwrap();
                assert!(as_floats.equal(&Tensor::ones(shape, tch::kind::FLOAT_CPU)), "{dtype} {shape:?}");
            }
        }
    }
}
