//! Counts the multiply-accumulates (MACs) of one call of an operator, from the shapes of its tensors. There is one
//! formula for each family. A count is `None` if the shapes are not those that the formula expects, or if it would
//! overflow.

use latency_budget_core::model::{Operand, elements_in};

use super::families::{Formula, family};
use super::without_macs::has_no_macs;
use crate::graph::Node;

/// The tensors of one call, each at its position among the node's inputs or outputs.
#[derive(Clone, Debug, Default)]
pub struct Shapes {
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
}

impl Shapes {
    fn input(&self, position: usize) -> Option<&[i64]> {
        self.inputs.get(position)?.shape()
    }

    fn output(&self, position: usize) -> Option<&[i64]> {
        self.outputs.get(position)?.shape()
    }
}

/// Returns the size of the dimension that is `back` places from the last.
fn from_end(shape: &[i64], back: usize) -> Option<u64> {
    u64::try_from(*shape.iter().rev().nth(back)?).ok()
}

/// Returns the product of all the dimensions but the last, which for a batch of sequences is the number of tokens.
fn all_but_last(shape: &[i64]) -> Option<u64> {
    Some(elements_in(shape.split_last()?.1))
}

/// Returns the MACs of one call of `node`, or `None` if they are unknown.
pub fn macs(node: &Node, shapes: &Shapes) -> Option<u64> {
    let Some(family) = family(node) else { return has_no_macs(node).then_some(0) };
    let input = shapes.input(0)?;
    let weight = shapes.input(family.weight);
    let output = shapes.output(0);
    // A convolution's weight has one filter for each index of its first dimension.
    let filter = || Some(elements_in(weight?.get(1..)?));
    let is_set = |attribute| node.proto.int(attribute).is_some_and(|value| value != 0);
    match family.formula {
        Formula::Convolution => elements_in(output?).checked_mul(filter()?),
        Formula::TransposedConvolution => elements_in(input).checked_mul(filter()?),
        Formula::Product => {
            // Each element of the output sums over one dimension of the first operand, which may be transposed.
            let summed = match is_set("transA") && input.len() > 1 {
                true if is_set("transBatchA") => from_end(input, input.len() - 1),
                true => from_end(input, 1),
                false => from_end(input, 0),
            };
            elements_in(output?).checked_mul(summed?)
        }
        Formula::Einsum => einsum(node, shapes),
        Formula::Recurrent => {
            let recurrent_weight = shapes.input(2)?;
            all_but_last(input)?.checked_mul(elements_in(weight?).checked_add(elements_in(recurrent_weight))?)
        }
        // The shapes do not tell how much of a shared buffer is in use.
        _ if is_set("past_present_share_buffer") => None,
        Formula::ProjectedAttention { past } => {
            // The weight projects each token to a query, a key and a value. The first two have the same width.
            let value_width = from_end(output?, 0)?;
            let query_width = from_end(weight?, 0)?.checked_sub(value_width)? / 2;
            let keys = from_end(input, 1)? + shapes.input(past).map_or(Some(0), |past| from_end(past, 1))?;
            let for_a_token = keys.checked_mul(query_width + value_width)?.checked_add(elements_in(weight?))?;
            all_but_last(input)?.checked_mul(for_a_token)
        }
        Formula::Attention { past } => attention(node, shapes, past),
    }
}

/// Counts attention without projections. Every element of the queries meets each key once, and every element of the
/// output meets each value once.
fn attention(node: &Node, shapes: &Shapes, past: usize) -> Option<u64> {
    // This input of `MultiHeadAttention` is given only with a buffer that is partly in use.
    const PAST_LENGTH: usize = 8;
    let query = shapes.input(0)?;
    let output_elements = elements_in(shapes.output(0)?);
    let earlier_keys = || shapes.input(past).map_or(Some(0), |past| from_end(past, 1));
    let (query_elements, keys) = match (node.op(), shapes.input(1)) {
        // This operator's query may be packed with the keys and the values, and its second output has all the keys.
        ("GroupQueryAttention", _) => (output_elements, from_end(shapes.output(1)?, 1)?),
        ("MultiHeadAttention", _) if shapes.input(PAST_LENGTH).is_some() => return None,
        // The query is packed with the keys and values as [batch, length, heads, 3, width], or the keys are packed with
        // the values as [batch, length, heads, 2, width].
        (_, None) => (output_elements, from_end(query, 3)? + earlier_keys()?),
        (_, Some(key @ [_, _, _, _, _])) => (elements_in(query), from_end(key, 3)? + earlier_keys()?),
        (_, Some(key)) => (elements_in(query), from_end(key, 1)? + earlier_keys()?),
    };
    query_elements.checked_add(output_elements)?.checked_mul(keys)
}

/// Counts an `Einsum` of two operands as the matrix product that it comes to. With more operands the count is unknown,
/// since the runtime chooses their order.
fn einsum(node: &Node, shapes: &Shapes) -> Option<u64> {
    let equation = std::str::from_utf8(&node.proto.attribute("equation")?.text).ok()?.replace(' ', "");
    let (terms, result) = equation.split_once("->").unwrap_or((&equation, ""));
    let (left, right) = match terms.split(',').collect::<Vec<_>>()[..] {
        [_] => return Some(0),
        [left, right] => (left, right),
        _ => return None,
    };
    let size_of = |label: char| {
        let place = left.find(label)?;
        let shape = shapes.input(0)?;
        let is_after_ellipsis = left[..place].contains('.');
        from_end(shape, if is_after_ellipsis { left.len() } else { shape.len() }.checked_sub(place + 1)?)
    };
    let is_summed = |label: &char| label.is_alphabetic() && right.contains(*label) && !result.contains(*label);
    let mut summed: Vec<char> = left.chars().filter(is_summed).collect();
    summed.sort();
    summed.dedup();
    let outputs = if summed.is_empty() { 0 } else { elements_in(shapes.output(0)?) };
    summed.into_iter().try_fold(outputs, |macs, label| macs.checked_mul(size_of(label)?))
}
