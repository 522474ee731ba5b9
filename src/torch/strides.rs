//! Computes strides, and copies a tensor so that it has given ones.
//!
//! Strides say how a tensor's elements lie in memory. A profile's `layout` asks for particular ones, and so does a model
//! that was exported or compiled for inputs that were not contiguous.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use itertools::Itertools;
use tch::Tensor;

use super::element::ElementType;

/// Returns a copy of `tensor` with these strides. They may leave gaps, or repeat elements as a broadcast does.
pub fn with_strides(tensor: &Tensor, strides: &[i64]) -> Result<Tensor> {
    let shape = tensor.size();
    ensure!(shape.len() == strides.len(), "it has {} dimensions, not {}", shape.len(), strides.len());
    let last_offsets = shape.iter().zip(strides).map(|(size, stride)| (size - 1).max(0).saturating_mul(*stride));
    let length = last_offsets.fold(1, i64::saturating_add);
    let copy = ElementType::of(tensor).zeros(&[length], tensor.device())?.f_as_strided(&shape, strides, 0)?;
    // libtorch refuses to write to elements that overlap, so only the first is copied along a broadcast axis.
    let mut from = tensor.shallow_clone();
    let mut to = copy.shallow_clone();
    for axis in (0..shape.len()).filter(|axis| strides[*axis] == 0 && shape[*axis] > 1) {
        from = from.f_narrow(axis as i64, 0, 1)?;
        to = to.f_narrow(axis as i64, 0, 1)?;
    }
    to.f_copy_(&from)?;
    Ok(copy)
}

/// Returns the strides of a dense tensor whose dimensions lie in `order`, from the outermost in memory to the innermost.
pub fn in_order(shape: &[i64], order: &[usize]) -> Vec<i64> {
    let mut strides = vec![0; shape.len()];
    let mut next = 1_i64;
    for axis in order.iter().rev() {
        strides[*axis] = next;
        next = next.saturating_mul(shape[*axis].max(1));
    }
    strides
}

/// Returns the tensor's dimensions from the outermost in memory to the innermost.
pub fn order_of(tensor: &Tensor) -> Vec<usize> {
    let strides = tensor.stride();
    (0..strides.len()).sorted_by_key(|axis| Reverse(strides[*axis])).collect()
}

/// Fills in the strides that are not `known`. Those dimensions go outside the known ones in memory, in this `order`.
pub fn completed(shape: &[i64], known: &[Option<i64>], order: &[usize]) -> Vec<i64> {
    let spans = shape.iter().zip(known).filter_map(|(size, stride)| Some(stride.as_ref()?.saturating_mul(*size)));
    let mut next = spans.max().unwrap_or(1).max(1);
    let mut strides = vec![0; shape.len()];
    for &axis in order.iter().rev() {
        strides[axis] = known[axis].unwrap_or(next);
        next = if known[axis].is_some() { next } else { next.saturating_mul(shape[axis].max(1)) };
    }
    strides
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_has_the_strides_and_the_values() {
        let rows = Tensor::from_slice(&[1_i64, 2, 3]).repeat([2, 1]);
        for strides in [[3, 1], [1, 2], [8, 2], [0, 1]] {
            let copy = with_strides(&rows, &strides).unwrap();
            assert!(copy.stride() == strides && copy.equal(&rows), "{strides:?}");
        }
    }

    #[test]
    fn the_strides_that_depend_on_a_size_are_filled_in() {
        assert_eq!(
            completed(&[2, 3, 5, 7], &[None, Some(1), None, Some(3)], &[0, 1, 2, 3]),
            in_order(&[2, 3, 5, 7], &[0, 2, 3, 1])
        );
        assert_eq!(completed(&[2, 3, 5], &[None, None, Some(1)], &[0, 1, 2]), [15, 5, 1]);
        let batch_second = order_of(&Tensor::zeros([3, 2, 4], tch::kind::FLOAT_CPU).transpose(0, 1));
        assert_eq!(completed(&[2, 3, 5], &[None, None, Some(1)], &batch_second), [5, 10, 1]);
        assert_eq!(completed(&[4, 6], &[Some(1), None], &[0, 1]), [1, 4]);
    }
}
