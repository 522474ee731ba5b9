//! Compares the outputs of an AOTInductor package with those of the archive that it is said to be compiled from. The
//! compiler reorders arithmetic, so the two are never quite equal, and small differences are allowed. A large one means
//! that `compiled_from` names the wrong archive, unless the model has a reason to differ, such as drawing random
//! numbers.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use latency_budget_core::util::display::{self, abridged};
use tch::{Kind, Tensor};

use crate::torch::element::ElementType;

/// The relative error that the compiler may cause in the floating outputs.
const TOLERANCE: f64 = 0.01;
/// The same limit for a model with narrow types, which round at other places once their operators are fused.
const NARROW_TOLERANCE: f64 = 0.3;
/// The fraction of the integer outputs that may differ, since a rounding can change the order of near ties.
const INTEGER_TOLERANCE: f64 = 0.3;

/// Whether a model computes in any type of 16 bits or fewer.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Full,
    Narrow,
}

/// How far two sets of outputs are apart.
#[derive(Default, PartialEq)]
struct Distance {
    /// The relative Euclidean distance, over the finite values of all the floating outputs together.
    of_floats: f64,
    /// The fraction of the other outputs' elements that differ.
    of_integers: f64,
}

/// Returns `None` if the outputs' shapes differ.
fn distance(archive: &[Tensor], package: &[Tensor]) -> Result<Option<Distance>> {
    let mut squared_difference = 0.0;
    let mut squared_norm = 0.0;
    let mut unequal = 0;
    let mut integers = 0;
    for (one, other) in archive.iter().zip(package) {
        if one.size() != other.size() {
            return Ok(None);
        }
        if ElementType::of(one).has_fractions() {
            let finite = |tensor: &Tensor| tensor.f_to_kind(Kind::Float)?.f_nan_to_num(0.0, 0.0, 0.0);
            let squares = |tensor: Tensor| tensor.f_norm()?.f_double_value(&[]).map(|norm| norm * norm);
            squared_difference += squares(finite(one)?.f_sub(&finite(other)?)?)?;
            squared_norm += squares(finite(one)?)?;
        } else {
            unequal += one.f_ne_tensor(other)?.f_sum(Kind::Int64)?.f_int64_value(&[])?;
            integers += one.numel();
        }
    }
    let of_floats = if squared_difference == 0.0 { 0.0 } else { (squared_difference / squared_norm).sqrt() };
    Ok(Some(Distance { of_floats, of_integers: unequal as f64 / integers.max(1) as f64 }))
}

/// Whether two runs gave the same shapes and the same finite values.
pub fn are_equal(first: &[Tensor], second: &[Tensor]) -> Result<bool> {
    Ok(distance(first, second)? == Some(Distance::default()))
}

/// Fails if the outputs differ by more than the compiler explains. `why_may_differ` is a reason why even the right
/// archive could give other values or sizes. If there is one, such a difference returns a warning instead.
pub fn check(
    archive: &[Tensor],
    package: &[Tensor],
    precision: Precision,
    why_may_differ: Option<&str>,
) -> Result<Option<String>> {
    let types = |tensors: &[Tensor]| {
        abridged(tensors.iter().map(|tensor| format!("{} {}", ElementType::of(tensor), display::shape(&tensor.size()))))
    };
    let ranks = |tensors: &[Tensor]| tensors.iter().map(|tensor| (ElementType::of(tensor), tensor.dim())).collect_vec();
    let other_types = || format!("the archive returns {}, and the package {}", types(archive), types(package));
    ensure!(ranks(archive) == ranks(package), other_types());

    let is_narrow = precision == Precision::Narrow;
    let tolerance = if is_narrow { NARROW_TOLERANCE } else { TOLERANCE };
    let (difference, why_may_differ) = match distance(archive, package)? {
        None => (other_types(), why_may_differ),
        Some(Distance { of_floats, .. }) if of_floats > tolerance => {
            (format!("for the same inputs, their outputs differ by {}", display::percent(of_floats)), why_may_differ)
        }
        Some(Distance { of_integers, .. }) if of_integers > INTEGER_TOLERANCE => (
            format!("for the same inputs, {} of their integer outputs differ", display::percent(of_integers)),
            why_may_differ.or(is_narrow.then_some("rounds to narrow types")),
        ),
        Some(_) => return Ok(None),
    };
    let Some(why_may_differ) = why_may_differ else { bail!(difference) };
    Ok(Some(format!(
        "the outputs cannot show that `compiled_from` names the right archive, since it {why_may_differ}; make the two together"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome<T: tch::kind::Element>(
        archive: &[T],
        package: &[T],
        precision: Precision,
        why_may_differ: Option<&str>,
    ) -> String {
        match check(&[Tensor::from_slice(archive)], &[Tensor::from_slice(package)], precision, why_may_differ) {
            Ok(warning) => warning.unwrap_or_default(),
            Err(error) => format!("error: {error}"),
        }
    }

    #[test]
    fn other_labels_are_an_error_unless_rounding_can_explain_them() {
        assert_eq!(outcome(&[1_i64, 2, 3, 4], &[1, 2, 3, 0], Precision::Full, None), "");
        assert!(outcome(&[1_i64, 2], &[1, 0], Precision::Full, None).starts_with("error: for the same inputs, 50"));
        assert!(outcome(&[1_i64, 2], &[1, 0], Precision::Narrow, None).contains("since it rounds to narrow types"));
    }

    #[test]
    fn a_reason_to_differ_turns_a_difference_into_a_warning() {
        assert!(outcome(&[1_f32], &[1.1], Precision::Full, None).starts_with("error"));
        assert_eq!(outcome(&[1_f32], &[1.1], Precision::Narrow, None), "");
        assert!(outcome(&[1_f32], &[1.0, 1.0], Precision::Full, Some("branches")).contains("since it branches"));
        assert_eq!(outcome(&[1_f32], &[1.0], Precision::Full, Some("branches")), "");
    }
}
