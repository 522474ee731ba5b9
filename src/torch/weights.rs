//! Handles weights in the ways that all the libtorch formats share. It reads their bytes into tensors, and moves and
//! casts them. It also lists a model's parameters for its `Structure`, from which the `params` counts come and by which
//! layers are paired between the candidate and the baseline.

use std::io::Read;

use anyhow::{Context, Result};
use latency_budget_core::model::{Parameter, Structure, fingerprint};
use latency_budget_core::util::display::abridged;
use tch::{Device, Kind, Tensor};

use super::element::ElementType;

/// A weight gets a warning if more than this fraction of its sampled values is denormal.
const MAX_DENORMAL_FRACTION: f64 = 0.01;
/// A tensor's data is read in parts of this size.
const READ_BYTES: i64 = 1 << 20;

/// Moves `tensor` to `device`, and casts it if it is floating.
pub fn place(tensor: &Tensor, device: Device, cast: Option<ElementType>) -> Result<Tensor> {
    let moved = tensor.f_to_device(device)?;
    Ok(match cast {
        Some(element) if ElementType::of(tensor).is_float() => element.cast(&moved)?,
        _ => moved,
    })
}

/// Reads `bytes` bytes straight into a tensor of `uint8`, so that a weight is never in memory twice.
pub fn tensor_from_reader(mut reader: impl Read, bytes: u64) -> Result<Tensor> {
    let bytes = i64::try_from(bytes)?;
    let tensor = Tensor::f_empty([bytes], (Kind::Uint8, Device::Cpu))?;
    // A damaged header can claim any size, so memory is touched only as the data arrives.
    for start in (0..bytes).step_by(READ_BYTES as usize) {
        let part = tensor.f_narrow(0, start, READ_BYTES.min(bytes - start))?.f_zero_()?;
        // SAFETY: the part is contiguous, initialised and on the CPU, and nothing else uses it.
        let contents = unsafe { std::slice::from_raw_parts_mut(part.data_ptr().cast::<u8>(), part.numel()) };
        reader.read_exact(contents).context("its data is cut short or damaged")?;
    }
    Ok(tensor)
}

/// Adds the `parameters` to `structure`, with a warning if they are full of denormal numbers. Each is given with the
/// layer that holds it. Returns the type of the floating ones, if they all have the same.
pub fn describe(structure: &mut Structure, parameters: &[(String, Tensor)]) -> Result<Option<ElementType>> {
    let mut identities = indexmap::IndexSet::new();
    let mut described = Vec::new();
    let mut layers_with_denormals = indexmap::IndexSet::new();
    for (owner, tensor) in parameters {
        // A tensor in another layout, such as oneDNN's, has no address and is tied to nothing.
        let strided = !tensor.is_mkldnn() && !tensor.is_sparse();
        let address = if strided { tensor.data_ptr() as usize } else { described.len() };
        let (identity, _) = identities.insert_full((address, tensor.numel()));
        let sample = if strided { sample_of(tensor)? } else { Vec::new() };
        let elements = tensor.numel() as u64;
        let fingerprint = fingerprint::of(&sample);
        described.push(Parameter { owner: owner.clone(), identity, elements, fingerprint });
        if ElementType::of(tensor) == ElementType::FLOAT32 && is_full_of_denormals(&sample) {
            layers_with_denormals.insert(if owner.is_empty() { "the model" } else { owner });
        }
    }
    structure.parameters = described;
    if !layers_with_denormals.is_empty() {
        structure.warnings.push(format!(
            "the weights of {} are full of denormal numbers, on which some CPUs are many times slower; set them to zero",
            abridged(layers_with_denormals)
        ));
    }
    let mut kinds = parameters.iter().map(|(_, tensor)| ElementType::of(tensor)).filter(|kind| kind.is_float());
    Ok(kinds.next().filter(|first| kinds.all(|kind| kind == *first)))
}

/// Returns a few evenly spaced values of a floating tensor, and none of any other.
fn sample_of(tensor: &Tensor) -> Result<Vec<f32>> {
    if !ElementType::of(tensor).is_float() || tensor.numel() == 0 {
        return Ok(Vec::new());
    }
    let step = fingerprint::step(tensor.numel() as u64) as i64;
    let sample = tensor.f_detach()?.f_flatten(0, -1)?.f_slice(0, None, None, step)?;
    Ok(Vec::try_from(sample.f_to_kind(Kind::Float)?.f_contiguous()?)?)
}

fn is_full_of_denormals(sample: &[f32]) -> bool {
    sample.iter().filter(|value| value.is_subnormal()).count() as f64 > MAX_DENORMAL_FRACTION * sample.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_of_several_parts_is_read_whole() {
        let data: Vec<u8> = (0..2 * READ_BYTES + 5).map(|index| (index % 251) as u8).collect();
        let tensor = tensor_from_reader(data.as_slice(), data.len() as u64).unwrap();
        assert!(Vec::<u8>::try_from(tensor).unwrap() == data);
    }

    #[test]
    fn a_false_size_is_found_out_before_its_memory_is_touched() {
        struct Empty {
            offered: usize,
        }
        impl Read for Empty {
            fn read(&mut self, initialised: &mut [u8]) -> std::io::Result<usize> {
                self.offered += initialised.len();
                Ok(0)
            }
        }
        let mut reader = Empty { offered: 0 };
        let error = tensor_from_reader(&mut reader, 1 << 30).unwrap_err();
        assert_eq!(error.to_string(), "its data is cut short or damaged");
        assert!(reader.offered < 1 << 24, "{} bytes were initialised", reader.offered);
    }
}
