//! The error that asks the user for the values of inputs that decide how much work a model does.
//!
//! Random values would give false figures for such an input, so the profile gets no verdict. The message has a line for
//! each input that the user can paste into `inputs`.

use anyhow::{Result, bail};
use itertools::Itertools;
use toml_edit::{Array, InlineTable, Value};

use super::choice::{Choice, OpenInput};
use crate::model::DType;
use crate::util::display::printable;

/// The suggested line lists at most this many numbers, and names a file for a larger input.
const MOST_LISTED: i64 = 8;

/// Returns nested lists of ones in this shape.
fn ones(shape: &[i64], dtype: DType) -> Value {
    match shape {
        [] if dtype == DType::Bool => true.into(),
        [] if dtype.is_float() => 1.0.into(),
        [] => 1.into(),
        [size, within @ ..] => Array::from_iter((0..*size).map(|_| ones(within, dtype))).into(),
    }
}

/// Returns the entry of `inputs` that the message suggests.
fn line_to_write(input: &OpenInput) -> String {
    let mut entry = InlineTable::new();
    if input.is_passed_by_name {
        entry.insert("name", input.name.as_str().into());
    }
    let shape: Option<Vec<i64>> = input.sizes.iter().copied().collect();
    if let Some(shape) = shape.as_ref().filter(|shape| shape.iter().product::<i64>() <= MOST_LISTED) {
        entry.insert("values", ones(shape, input.dtype));
        entry.extend(input.needs_dtype.then(|| ("dtype", input.dtype.to_string())));
    } else {
        let stem: String =
            input.name.chars().map(|letter| if letter.is_alphanumeric() { letter } else { '_' }).collect();
        entry.insert("file", format!("{stem}.npy").into());
    }
    entry.to_string()
}

/// Fails with the question if any of these inputs still lacks its values.
pub fn ask_for_missing_values<'a>(choices: impl IntoIterator<Item = (&'a OpenInput, &'a Choice)>) -> Result<()> {
    let unanswered = choices.into_iter().filter_map(|(input, choice)| match choice {
        Choice::Values(_) => None,
        Choice::Ask { operator } | Choice::NeedsSizes { operator, .. } => Some((input, operator)),
    });
    let (inputs, operators): (Vec<&OpenInput>, Vec<&String>) = unanswered.unzip();
    if inputs.is_empty() {
        return Ok(());
    }
    bail!(
        "the model's work depends on the values of {} (through {}), and random ones would give false figures.\n  \
         Give it real ones in `inputs`, with a line like this for each. Any ones in it stand for your own numbers:\n{}\n  \
         If any values will do, give a `shape` with a `range` or a `fill`.",
        inputs.iter().map(|input| format!("`{}`", printable(&input.name))).join(", "),
        printable(&operators.iter().unique().join(", ")),
        inputs.iter().map(|input| format!("    {},", line_to_write(input))).join("\n"),
    )
}
