//! Reads an input's `values`, which is a small tensor that the profile writes out as nested lists.
//!
//! The nesting gives the tensor's shape, so all the lists at one depth must have the same length.

use itertools::Itertools;

use super::input::Input;
use crate::model::DType;
use crate::profile::node::{Node, Read, Value};

/// Returns the shape, and the nodes that hold the numbers in row-major order.
fn flatten(node: &Node) -> Read<(Vec<i64>, Vec<&Node>)> {
    let Value::Array(rows) = &node.value else { return Ok((Vec::new(), vec![node])) };
    let (shapes, numbers): (Vec<_>, Vec<_>) = rows.iter().map(flatten).collect::<Read<_>>()?;
    match shapes.into_iter().all_equal_value() {
        Ok(row_shape) => Ok(([vec![rows.len() as i64], row_shape].concat(), numbers.concat())),
        Err(None) => Err(node.problem("`values` needs at least one number")),
        Err(Some(_)) => Err(node.problem("the rows of `values` must all have the same length")),
    }
}

pub(super) fn read(node: &Node, dtype: Option<DType>) -> Read<Input> {
    let (shape, items) = flatten(node)?;
    let number = |item: &&Node| match item.flag().map(f64::from).or_else(|_| item.number())? {
        number if dtype.is_none_or(|dtype| dtype.holds(number)) => Ok(number),
        _ => Err(item.problem("the input's dtype cannot hold this value")),
    };
    Ok(Input::Listed { shape, numbers: items.iter().map(number).collect::<Read<_>>()?, dtype })
}
