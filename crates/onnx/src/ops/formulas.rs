//! The multiply-accumulates of each family of operators.

use latency_budget_core::model::Operand;

use super::{Formula, family, is_free};
use crate::array::elements_in;
use crate::graph::Node;

/// The tensors of one call, each at its position among the node's.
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

/// The size that is `back` places from the last.
fn from_end(shape: &[i64], back: usize) -> Option<u64> {
    u64::try_from(*shape.iter().rev().nth(back)?).ok()
}

fn all_but_last(shape: &[i64]) -> Option<u64> {
    Some(elements_in(shape.split_last()?.1))
}

/// `None` if the operator has no formula, or the operands are not those that it knows.
pub fn macs(node: &Node, shapes: &Shapes) -> Option<u64> {
    let Some(family) = family(node) else { return is_free(node).then_some(0) };
    let (input, weight) = (shapes.input(0)?, shapes.input(family.weight));
    let (output, filter) = (shapes.output(0), || Some(elements_in(weight?.get(1..)?)));
    let is_set = |attribute| node.proto.int(attribute).is_some_and(|value| value != 0);
    match family.formula {
        Formula::Convolution => elements_in(output?).checked_mul(filter()?),
        Formula::TransposedConvolution => elements_in(input).checked_mul(filter()?),
        Formula::Product => {
            let summed = match is_set("transA") && input.len() > 1 {
                true if is_set("transBatchA") => from_end(input, input.len() - 1),
                true => from_end(input, 1),
                false => from_end(input, 0),
            };
            elements_in(output?).checked_mul(summed?)
        }
        Formula::Einsum => einsum(node, shapes),
        Formula::Recurrent => {
            all_but_last(input)?.checked_mul(elements_in(weight?).checked_add(elements_in(shapes.input(2)?))?)
        }
        // The shapes do not tell how much of a shared buffer is in use.
        _ if is_set("past_present_share_buffer") => None,
        Formula::ProjectedAttention { past } => {
            let values = from_end(output?, 0)?;
            let queries = from_end(weight?, 0)?.checked_sub(values)? / 2;
            let keys = from_end(input, 1)? + shapes.input(past).map_or(Some(0), |past| from_end(past, 1))?;
            let for_a_token = keys.checked_mul(queries + values)?.checked_add(elements_in(weight?))?;
            all_but_last(input)?.checked_mul(for_a_token)
        }
        Formula::Attention { past } => attention(node, shapes, past),
    }
}

/// Each query, over all heads, meets every key and every value.
fn attention(node: &Node, shapes: &Shapes, past: usize) -> Option<u64> {
    const PAST_LENGTH: usize = 8;
    let (query, output) = (shapes.input(0)?, elements_in(shapes.output(0)?));
    let earlier = || shapes.input(past).map_or(Some(0), |past| from_end(past, 1));
    let (queries, keys) = match (node.op(), shapes.input(1)) {
        // Its query may be packed with the rest, and its `present` has all the keys.
        ("GroupQueryAttention", _) => (output, from_end(shapes.output(1)?, 1)?),
        ("MultiHeadAttention", _) if shapes.input(PAST_LENGTH).is_some() => return None,
        // Packed, as [batch, length, heads, 3, width] or with the keys as [batch, length, heads, 2, width].
        (_, None) => (output, from_end(query, 3)? + earlier()?),
        (_, Some(key @ [_, _, _, _, _])) => (elements_in(query), from_end(key, 3)? + earlier()?),
        (_, Some(key)) => (elements_in(query), from_end(key, 1)? + earlier()?),
    };
    queries.checked_add(output)?.checked_mul(keys)
}

/// The matrix product that two operands come to. The order of a longer chain is the runtime's to choose.
fn einsum(node: &Node, shapes: &Shapes) -> Option<u64> {
    let equation = std::str::from_utf8(&node.proto.attribute("equation")?.text).ok()?.replace(' ', "");
    let (terms, result) = equation.split_once("->").unwrap_or((&equation, ""));
    let (left, right) = match terms.split(',').collect::<Vec<_>>()[..] {
        [_] => return Some(0),
        [left, right] => (left, right),
        _ => return None,
    };
    let size_of = |label: char| {
        let (place, shape) = (left.find(label)?, shapes.input(0)?);
        let is_after_ellipsis = left[..place].contains('.');
        from_end(shape, if is_after_ellipsis { left.len() } else { shape.len() }.checked_sub(place + 1)?)
    };
    let mut summed: Vec<char> =
        left.chars().filter(|it| it.is_alphabetic() && right.contains(*it) && !result.contains(*it)).collect();
    summed.sort();
    summed.dedup();
    let outputs = if summed.is_empty() { 0 } else { elements_in(shapes.output(0)?) };
    summed.into_iter().try_fold(outputs, |macs, label| macs.checked_mul(size_of(label)?))
}
