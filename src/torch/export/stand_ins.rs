//! Makes seeded values for the weights that an archive describes but does not hold, as after an export on the meta
//! device. Such a model's outputs mean nothing, but it can still be timed. The values are chosen to keep activations
//! near 1, since overflow and denormal numbers would change the timings.

use anyhow::Result;
use latency_budget_core::profile::Contents;
use tch::Tensor;

use crate::torch::arrays::seeded_tensor;
use crate::torch::element::ElementType;

/// Returns values that depend on the weight's name and on `seed`, so that a layer which two models share gets the same
/// ones in both.
pub fn weight(name: &str, shape: &[i64], element: ElementType, seed: u64) -> Result<Tensor> {
    let digest = blake3::hash(format!("{seed} {name}").as_bytes());
    tch::manual_seed(i64::from_le_bytes(*digest.as_bytes().first_chunk().expect("a digest is longer")));
    let uniform = |low: f64, high: f64| Contents::Uniform { low, high };
    let contents = match shape {
        // A matrix or a filter with this bound keeps the variance of its input.
        [_, inputs @ ..] if !inputs.is_empty() && element.has_fractions() => {
            let bound = (3.0 / inputs.iter().map(|size| *size as f64).product::<f64>()).sqrt();
            uniform(-bound, bound)
        }
        _ if element.has_fractions() && (name.contains("bias") || name.ends_with("mean")) => uniform(-0.1, 0.1),
        // Any other floating vector is taken for a scale or a variance.
        _ if element.has_fractions() => uniform(0.9, 1.1),
        _ if element.to_string() == "bool" => Contents::Fill(1.0),
        _ if element.bytes()? == 1 => uniform(0.0, 8.0),
        // Wider integers are taken for indices, and any table has a row 0.
        _ => Contents::Fill(0.0),
    };
    seeded_tensor(shape, element, contents)
}
