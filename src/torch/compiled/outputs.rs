//! Whether a package's outputs are those of its archive.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use latency_budget_core::util::display::{self, abridged};
use tch::{Kind, Tensor};

use crate::torch::element::Element;

/// How far the compiler may move an output. Narrow types round at other places once they are fused.
const TOLERANCE: f64 = 0.01;
const NARROW_TOLERANCE: f64 = 0.3;
/// A rounding can change the order of near ties.
const OTHER_INTEGERS: f64 = 0.3;

#[derive(Default, PartialEq)]
struct Distance {
    /// Relative, over the finite values of all floating outputs together.
    of_floats: f64,
    /// The part of the other outputs' elements that differ.
    of_integers: f64,
}

/// `None` if their shapes differ.
fn distance(ours: &[Tensor], theirs: &[Tensor]) -> Result<Option<Distance>> {
    let (mut apart, mut whole, mut unequal, mut integers) = (0.0, 0.0, 0, 0);
    for (one, other) in ours.iter().zip(theirs) {
        if one.size() != other.size() {
            return Ok(None);
        }
        if Element::of(one).has_fractions() {
            let finite = |tensor: &Tensor| tensor.f_to_kind(Kind::Float)?.f_nan_to_num(0.0, 0.0, 0.0);
            let squares = |tensor: Tensor| tensor.f_norm()?.f_double_value(&[]).map(|norm| norm * norm);
            apart += squares(finite(one)?.f_sub(&finite(other)?)?)?;
            whole += squares(finite(one)?)?;
        } else {
            unequal += one.f_ne_tensor(other)?.f_sum(Kind::Int64)?.f_int64_value(&[])?;
            integers += one.numel();
        }
    }
    let of_floats = if apart == 0.0 { 0.0 } else { (apart / whole).sqrt() };
    Ok(Some(Distance { of_floats, of_integers: unequal as f64 / integers.max(1) as f64 }))
}

pub fn are_equal(ours: &[Tensor], theirs: &[Tensor]) -> Result<bool> {
    Ok(distance(ours, theirs)? == Some(Distance::default()))
}

/// `excuse` is why the values may differ for the right archive. Where they then do, it returns a warning.
pub fn check(archive: &[Tensor], package: &[Tensor], is_narrow: bool, excuse: Option<&str>) -> Result<Option<String>> {
    let types = |tensors: &[Tensor]| {
        abridged(tensors.iter().map(|it| format!("{} {}", Element::of(it), display::shape(&it.size()))))
    };
    let ranks = |tensors: &[Tensor]| tensors.iter().map(|it| (Element::of(it), it.dim())).collect_vec();
    let other_types = || format!("the archive returns {}, and the package {}", types(archive), types(package));
    ensure!(ranks(archive) == ranks(package), other_types());

    let (difference, excuse) = match distance(archive, package)? {
        None => (other_types(), excuse),
        Some(Distance { of_floats, .. }) if of_floats > if is_narrow { NARROW_TOLERANCE } else { TOLERANCE } => {
            (format!("for the same inputs, their outputs differ by {}", display::percent(of_floats)), excuse)
        }
        Some(Distance { of_integers, .. }) if of_integers > OTHER_INTEGERS => (
            format!("for the same inputs, {} of their integer outputs differ", display::percent(of_integers)),
            excuse.or(is_narrow.then_some("rounds to narrow types")),
        ),
        Some(_) => return Ok(None),
    };
    let Some(excuse) = excuse else { bail!(difference) };
    Ok(Some(format!(
        "the outputs cannot show that `compiled_from` names the right archive, since it {excuse}; make the two together"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome<T: tch::kind::Element>(ours: &[T], theirs: &[T], is_narrow: bool, excuse: Option<&str>) -> String {
        match check(&[Tensor::from_slice(ours)], &[Tensor::from_slice(theirs)], is_narrow, excuse) {
            Ok(warning) => warning.unwrap_or_default(),
            Err(error) => format!("error: {error}"),
        }
    }

    #[test]
    fn other_labels_are_an_error_unless_rounding_can_explain_them() {
        assert_eq!(outcome(&[1_i64, 2, 3, 4], &[1, 2, 3, 0], false, None), "");
        assert!(outcome(&[1_i64, 2], &[1, 0], false, None).starts_with("error: for the same inputs, 50"));
        assert!(outcome(&[1_i64, 2], &[1, 0], true, None).contains("since it rounds to narrow types"));
    }

    #[test]
    fn an_excuse_turns_a_difference_into_a_warning_and_is_not_needed_otherwise() {
        assert!(outcome(&[1_f32], &[1.1], false, None).starts_with("error"));
        assert_eq!(outcome(&[1_f32], &[1.1], true, None), "");
        assert!(outcome(&[1_f32], &[1.0, 1.0], false, Some("branches")).contains("since it branches"));
        assert_eq!(outcome(&[1_f32], &[1.0], false, Some("branches")), "");
    }
}
