//! Seeded values for the tensors that an archive describes and does not hold.

use anyhow::Result;
use latency_budget_core::profile::Contents;
use tch::Tensor;

use crate::torch::element::Element;
use crate::torch::inputs::generate;
use crate::torch::strides::with_strides;

/// By its name, so that two models with a layer in common give it the same values.
/// They keep activations near 1, away from both overflow and denormals.
pub fn weight(name: &str, shape: &[i64], strides: &[i64], element: Element, seed: u64) -> Result<Tensor> {
    let digest = blake3::hash(format!("{seed} {name}").as_bytes());
    tch::manual_seed(i64::from_le_bytes(*digest.as_bytes().first_chunk().expect("a digest is longer")));
    let uniform = |low: f64, high: f64| Contents::Uniform { low, high };
    let contents = match shape {
        [_, inputs @ ..] if !inputs.is_empty() && element.has_fractions() => {
            let bound = (3.0 / inputs.iter().map(|size| *size as f64).product::<f64>()).sqrt();
            uniform(-bound, bound)
        }
        _ if element.has_fractions() && (name.contains("bias") || name.ends_with("mean")) => uniform(-0.1, 0.1),
        // Scales and variances.
        _ if element.has_fractions() => uniform(0.9, 1.1),
        _ if element.to_string() == "bool" => Contents::Fill(1.0),
        _ if element.bytes()? == 1 => uniform(0.0, 8.0),
        // Any table has a row 0.
        _ => Contents::Fill(0.0),
    };
    with_strides(&generate(shape, element, contents)?, strides)
}
