//! The error that asks for an input's values, with the line to write.

use anyhow::{Result, bail};
use itertools::Itertools;
use toml_edit::{Array, InlineTable, Value};

use super::{Choice, OpenInput};
use crate::profile::DType;
use crate::util::display::printable;

/// More are better kept in a file.
const MOST_LISTED: i64 = 8;

fn ones(shape: &[i64], dtype: DType) -> Value {
    match shape {
        [] if dtype == DType::Bool => true.into(),
        [] if dtype.is_float() => 1.0.into(),
        [] => 1.into(),
        [size, within @ ..] => Array::from_iter((0..*size).map(|_| ones(within, dtype))).into(),
    }
}

/// An entry of `inputs`.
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
        let stem: String = input.name.chars().map(|it| if it.is_alphanumeric() { it } else { '_' }).collect();
        entry.insert("file", format!("{stem}.npy").into());
    }
    entry.to_string()
}

/// Fails unless every input has got its values.
pub fn ask<'a>(choices: impl IntoIterator<Item = (&'a OpenInput, &'a Choice)>) -> Result<()> {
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
