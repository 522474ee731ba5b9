//! The multiply-accumulates of each family of operators.

use itertools::Itertools;
use latency_budget_core::model::Operand;

use super::CallSignature;
use super::family::{Family, convolution_weight, is_transposed};

fn product(sizes: &[i64]) -> u64 {
    sizes.iter().fold(1, |product: u64, size| product.saturating_mul(*size as u64))
}

fn elements(operand: &Operand) -> u64 {
    operand.shapes().into_iter().map(product).sum()
}

/// The number of vectors in a tensor: all of its dimensions but the last.
fn rows(operand: &Operand) -> u64 {
    operand.shapes().into_iter().map(|shape| product(&shape[..shape.len().saturating_sub(1)])).sum()
}

fn width(operand: &Operand) -> Option<u64> {
    from_end(operand.shapes().first()?, 1)
}

/// The elements of the matrices within `operand`. Biases are vectors.
fn matrices(operand: &Operand) -> u64 {
    operand.shapes().into_iter().filter(|shape| shape.len() == 2).map(product).sum()
}

/// Scores and weighted sums over all heads, for queries and keys of shape `[.., length, width]`.
fn attention_within(query: &Operand, key: &Operand) -> Option<u64> {
    let pairs = query.shapes().into_iter().zip(key.shapes());
    pairs.map(|(query, key)| Some(2 * product(query) * from_end(key, 2)?)).sum()
}

/// The size of the dimension that is `place` from the end, where the last is 1.
fn from_end(shape: &[i64], place: usize) -> Option<u64> {
    Some(shape[shape.len().checked_sub(place)?] as u64)
}

/// Four-bit floats come two to an element, along the summed dimension.
fn numbers_per_element(operand: &Operand) -> u64 {
    if operand.tensors().iter().any(|tensor| tensor.dtype.ends_with("_x2")) { 2 } else { 1 }
}

/// Each part of a nested tensor or a list can have its own summed dimension.
fn matrix_product(left: &Operand, output: &Operand) -> Option<u64> {
    let (lefts, outputs) = (left.shapes(), output.shapes());
    let parts = (lefts.len() == outputs.len()).then(|| lefts.into_iter().zip(outputs))?;
    let macs: Option<u64> = parts.map(|(left, output)| Some(product(output) * from_end(left, 1)?)).sum();
    Some(macs? * numbers_per_element(left))
}

/// The groups share out one dimension of each operand that is a plain matrix, so only two stacks multiply the work.
fn grouped_product(left: &Operand, right: &Operand) -> Option<u64> {
    let macs = match (left.shape()?, right.shape()?) {
        (&[groups, rows, summed], &[_, _, columns]) => product(&[groups, rows, summed, columns]),
        (&[.., rows, summed], &[.., columns]) => product(&[rows, summed, columns]),
        _ => return None,
    };
    Some(macs * numbers_per_element(left))
}

fn broadcast_elements(one: &[i64], other: &[i64]) -> u64 {
    let pairs = one.iter().rev().zip_longest(other.iter().rev());
    pairs.map(|pair| *pair.reduce(|one, other| if *one == 1 { other } else { one }) as u64).product()
}

/// Whether the lengths of an attention's sequences are in a tensor, whose values are not seen.
fn has_hidden_lengths(attention: &CallSignature) -> bool {
    let lengths = ["cum_seq_q", "cu_seqlens_q", "seqused_k", "seqlen_k", "block_table"];
    lengths.into_iter().filter_map(|name| attention.input_named(name)).any(|operand| *operand != Operand::None)
}

/// `None` if the operands are not those that the formula knows.
pub fn macs(family: Family, operator: &CallSignature) -> Option<u64> {
    let input = |index: usize| operator.inputs.get(index);
    let output = operator.outputs.first()?;
    Some(match family {
        Family::Convolution | Family::DeformableConvolution => {
            // Each element on the side that the weight's first dimension counts meets one filter.
            let side = if is_transposed(operator) { input(0)? } else { output };
            elements(side) * product(&convolution_weight(operator)?[1..])
        }
        Family::TimeFirstConvolution => elements(output) * rows(input(1)?),
        Family::Linear { left } | Family::Matmul { left } | Family::LikeMatmul { left } => {
            matrix_product(input(left)?, output)?
        }
        Family::HalfSparse { right } => elements(output) * from_end(input(right)?.shape()?, 2)?,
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
            let (keys, outputs) = (input(1)?.shapes(), output.shapes());
            let parts = (keys.len() == outputs.len()).then(|| keys.into_iter().zip(outputs))?;
            let of_part = |(key, output): (&[i64], &[i64])| {
                let (value_width, queries) = output.split_last()?;
                Some(product(queries) * from_end(key, 2)? * (from_end(key, 1)? + *value_width as u64))
            };
            parts.map(of_part).sum::<Option<u64>>()?
        }
        Family::LengthFirstAttention => {
            let [query, key, value] = ["query", "key", "value"].map(|name| operator.input_named(name));
            rows(query?) * from_end(key?.shape()?, 3)? * (width(key?)? + width(value?)?)
        }
        Family::MultiHeadAttention => {
            let (query, key) = (input(0)?, input(1)?);
            let projections = (2 * rows(query) + rows(key) + rows(input(2)?)) * matrices(input(7)?);
            projections + attention_within(query, key)?
        }
        Family::EncoderLayer => {
            let weights: Option<u64> = [3, 5, 14, 16].into_iter().map(|index| input(index).map(matrices)).sum();
            rows(input(0)?) * weights? + attention_within(input(0)?, input(0)?)?
        }
        Family::Recurrent => {
            // Every step of every sequence meets each weight of each layer and direction once.
            let weights = operator.input_named("params").or_else(|| operator.input_named("weight"))?;
            rows(input(0)?) * Some(matrices(weights)).filter(|weights| *weights > 0)?
        }
        Family::RecurrentCell => {
            let first = if operator.stem() == "mkldnn_rnn_layer" { 1 } else { 2 };
            rows(input(0)?)
                * Some(matrices(input(first)?) + matrices(input(first + 1)?)).filter(|weights| *weights > 0)?
        }
    })
}
