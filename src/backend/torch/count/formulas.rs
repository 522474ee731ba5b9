//! The multiply-accumulates of each family of operators.

use super::CallSignature;
use super::family::{Family, convolution_weight};
use crate::model::Operand;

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
    operand.shapes().first()?.last().map(|size| *size as u64)
}

/// The elements of the matrices within `operand`. Biases are vectors.
fn matrices(operand: &Operand) -> u64 {
    operand.shapes().into_iter().filter(|shape| shape.len() == 2).map(product).sum()
}

/// Scores and weighted sums over all heads, for queries and keys of shape `[.., length, width]`.
fn attention_within(query: &Operand, key: &Operand) -> Option<u64> {
    let pairs = query.shapes().into_iter().zip(key.shapes());
    pairs.map(|(query, key)| Some(2 * product(query) * key[key.len().checked_sub(2)?] as u64)).sum()
}

/// `None` if the operands are not those that the formula knows.
pub fn macs(family: Family, operator: &CallSignature) -> Option<u64> {
    let input = |index: usize| operator.inputs.get(index);
    let output = operator.outputs.first()?;
    Some(match family {
        Family::Convolution { transposed } => {
            // Each element on the side that the weight's first dimension counts meets one filter.
            let side = if transposed { input(0)? } else { output };
            elements(side) * product(&convolution_weight(operator)?[1..])
        }
        Family::Linear { left } | Family::Matmul { left } => elements(output) * width(input(left)?)?,
        Family::SummedBatch => elements(input(1)?) * width(output)?,
        Family::Bilinear => {
            // `_trilinear` has other uses, in which its middle operand is not a bilinear weight.
            let weight = input(if operator.stem() == "bilinear" { 2 } else { 1 })?.shape()?;
            let [outputs, left, right] = *weight else { return None };
            (width(output)? == outputs as u64).then(|| elements(output) * product(&[left, right]))?
        }
        Family::Attention => {
            // The output has the queries' heads, so grouped keys are counted for each.
            let keys = input(1)?.shape()?;
            let length = keys[keys.len().checked_sub(2)?] as u64;
            rows(output) * length * (width(input(0)?)? + width(output)?)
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
            let weights = operator.inputs.iter().rfind(|operand| matches!(operand, Operand::List(_)))?;
            rows(input(0)?) * Some(matrices(weights)).filter(|weights| *weights > 0)?
        }
        Family::RecurrentCell => {
            let first = if operator.stem() == "mkldnn_rnn_layer" { 1 } else { 2 };
            rows(input(0)?)
                * Some(matrices(input(first)?) + matrices(input(first + 1)?)).filter(|weights| *weights > 0)?
        }
    })
}
