//! The formula for the multiply-accumulates (MACs) of each family of PyTorch's operators. A formula sees only the
//! shapes and types of a call's operands, and never their values. Where those do not settle the count, it gives no
//! result.

use itertools::Itertools;

use super::call::CallSignature;
use super::family::{Family, convolution_weight, is_transposed};
use crate::model::Operand;

/// The inputs of `_transformer_encoder_layer_fwd` that are weight matrices: the attention's input and output
/// projections, and the two feed-forward layers.
const ENCODER_LAYER_WEIGHTS: [usize; 4] = [3, 5, 14, 16];

fn product(sizes: &[i64]) -> u64 {
    sizes.iter().fold(1, |product: u64, size| product.saturating_mul(*size as u64))
}

/// Returns the number of elements in all the tensors within `operand`.
fn elements(operand: &Operand) -> u64 {
    operand.shapes().into_iter().map(product).sum()
}

/// Returns the number of vectors in a tensor, which is the product of all its sizes but the last.
fn rows(operand: &Operand) -> u64 {
    operand.shapes().into_iter().map(|shape| product(&shape[..shape.len().saturating_sub(1)])).sum()
}

/// Returns the size of a tensor's last dimension.
fn width(operand: &Operand) -> Option<u64> {
    size_from_end(operand.shapes().first()?, 1)
}

/// Returns the number of elements in the matrices within `operand`. This leaves out biases, which are vectors.
fn matrix_elements(operand: &Operand) -> u64 {
    operand.shapes().into_iter().filter(|shape| shape.len() == 2).map(product).sum()
}

/// Returns the MACs of the scores and the weighted sums of all heads, for queries and keys of shape `[.., length,
/// width]`.
fn attention_macs(query: &Operand, key: &Operand) -> Option<u64> {
    let pairs = query.shapes().into_iter().zip(key.shapes());
    pairs.map(|(query, key)| Some(2 * product(query) * size_from_end(key, 2)?)).sum()
}

/// Returns the size of the dimension that is `place` from the end, where the last is 1.
fn size_from_end(shape: &[i64], place: usize) -> Option<u64> {
    Some(shape[shape.len().checked_sub(place)?] as u64)
}

/// Returns 2 for four-bit floats, which are packed in pairs along the summed dimension, and 1 for any other type.
fn numbers_per_element(operand: &Operand) -> u64 {
    if operand.tensors().iter().any(|tensor| tensor.dtype.ends_with("_x2")) { 2 } else { 1 }
}

/// Returns the MACs of a matrix product. Each part of a nested tensor or a list can have its own summed dimension.
fn matrix_product(left: &Operand, output: &Operand) -> Option<u64> {
    let lefts = left.shapes();
    let outputs = output.shapes();
    let parts = (lefts.len() == outputs.len()).then(|| lefts.into_iter().zip(outputs))?;
    let macs: Option<u64> = parts.map(|(left, output)| Some(product(output) * size_from_end(left, 1)?)).sum();
    Some(macs? * numbers_per_element(left))
}

/// Returns the MACs of a grouped product. The groups divide up one dimension of an operand that is a plain matrix, so
/// the number of groups multiplies the work only if both operands are stacks of matrices.
fn grouped_product(left: &Operand, right: &Operand) -> Option<u64> {
    let macs = match (left.shape()?, right.shape()?) {
        (&[groups, rows, summed], &[_, _, columns]) => product(&[groups, rows, summed, columns]),
        (&[.., rows, summed], &[.., columns]) => product(&[rows, summed, columns]),
        _ => return None,
    };
    Some(macs * numbers_per_element(left))
}

/// Returns the number of elements in the shape that two shapes broadcast to.
fn broadcast_elements(one: &[i64], other: &[i64]) -> u64 {
    let pairs = one.iter().rev().zip_longest(other.iter().rev());
    pairs.map(|pair| *pair.reduce(|one, other| if *one == 1 { other } else { one }) as u64).product()
}

/// Whether the lengths of an attention's sequences are given in a tensor, whose values a formula cannot see.
fn has_hidden_lengths(attention: &CallSignature) -> bool {
    let lengths = ["cum_seq_q", "cu_seqlens_q", "seqused_k", "seqlen_k", "block_table"];
    lengths.into_iter().filter_map(|name| attention.input_named(name)).any(|operand| *operand != Operand::None)
}

/// Returns the MACs of one call, or `None` if its operands are not those that the family's formula expects.
pub fn macs(family: Family, operator: &CallSignature) -> Option<u64> {
    let input = |index: usize| operator.inputs.get(index);
    let output = operator.outputs.first()?;
    Some(match family {
        Family::Convolution | Family::DeformableConvolution => {
            // Each element of the output meets one filter. In a transposed convolution, each element of the input does.
            let side = if is_transposed(operator) { input(0)? } else { output };
            elements(side) * product(&convolution_weight(operator)?[1..])
        }
        Family::TimeFirstConvolution => elements(output) * rows(input(1)?),
        Family::Linear { left } | Family::Matmul { left } | Family::LikeMatmul { left } => {
            matrix_product(input(left)?, output)?
        }
        Family::HalfSparse { right } => elements(output) * size_from_end(input(right)?.shape()?, 2)?,
        Family::Grouped => grouped_product(input(0)?, input(1)?)?,
        Family::VectorProducts => broadcast_elements(input(0)?.shape()?, input(1)?.shape()?),
        Family::SummedBatch => elements(input(1)?) * width(output)?,
        Family::Bilinear => {
            // `_trilinear` has other uses, in which its middle operand is not a bilinear weight.
            let weight = input(if operator.stem() == "bilinear" { 2 } else { 1 })?.shape()?;
            let [outputs, left, right] = *weight else { return None };
            (width(output)? == outputs as u64).then(|| elements(output) * product(&[left, right]))?
        }
        Family::Attention | Family::LengthFirstAttention if has_hidden_lengths(operator) => return None,
        Family::Attention => {
            // The output has the queries' heads, so grouped keys are counted for each.
            let keys = input(1)?.shapes();
            let outputs = output.shapes();
            let parts = (keys.len() == outputs.len()).then(|| keys.into_iter().zip(outputs))?;
            let of_part = |(key, output): (&[i64], &[i64])| {
                let (value_width, queries) = output.split_last()?;
                Some(product(queries) * size_from_end(key, 2)? * (size_from_end(key, 1)? + *value_width as u64))
            };
            parts.map(of_part).sum::<Option<u64>>()?
        }
        Family::LengthFirstAttention => {
            let query = operator.input_named("query")?;
            let key = operator.input_named("key")?;
            let value = operator.input_named("value")?;
            rows(query) * size_from_end(key.shape()?, 3)? * (width(key)? + width(value)?)
        }
        Family::MultiHeadAttention => {
            let query = input(0)?;
            let key = input(1)?;
            let value = input(2)?;
            let output_weight = input(7)?;
            // All four projections have a matrix of this size, and the output has as many rows as the query.
            let projections = (2 * rows(query) + rows(key) + rows(value)) * matrix_elements(output_weight);
            projections + attention_macs(query, key)?
        }
        Family::EncoderLayer => {
            let weights: Option<u64> =
                ENCODER_LAYER_WEIGHTS.into_iter().map(|index| input(index).map(matrix_elements)).sum();
            rows(input(0)?) * weights? + attention_macs(input(0)?, input(0)?)?
        }
        Family::Recurrent => {
            // Every step of every sequence meets each weight of each layer and direction once.
            let weights = operator.input_named("params").or_else(|| operator.input_named("weight"))?;
            rows(input(0)?) * Some(matrix_elements(weights)).filter(|weights| *weights > 0)?
        }
        Family::RecurrentCell => {
            let first_weight = if operator.stem() == "mkldnn_rnn_layer" { 1 } else { 2 };
            let weights = matrix_elements(input(first_weight)?) + matrix_elements(input(first_weight + 1)?);
            rows(input(0)?) * (weights > 0).then_some(weights)?
        }
    })
}
