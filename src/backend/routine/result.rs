//! Reads the numbers in what a routine returns, for the types that are usual there.

use std::any::Any;

use anyhow::{Result, bail};

use crate::model::{Operand, Values};

fn numbers<Number: Copy + 'static>(result: &dyn Any, dtype: &str, widen: fn(Number) -> f64) -> Option<Values> {
    let tensor = |shape: &[usize], elements: &[Number]| {
        Values::tensor(shape.iter().map(|size| *size as i64).collect(), dtype, elements.iter().copied().map(widen))
    };
    let rows = |rows: &Vec<Vec<Number>>| match rows.first().map(Vec::len) {
        Some(length) if rows.iter().all(|row| row.len() == length) => tensor(&[rows.len(), length], &rows.concat()),
        _ => Values::list(rows.iter().map(|row| tensor(&[row.len()], row))),
    };
    let single = result.downcast_ref().map(|number| tensor(&[], &[*number]));
    let row = || result.downcast_ref::<Vec<Number>>().map(|row| tensor(&[row.len()], row));
    single.or_else(row).or_else(|| result.downcast_ref().map(rows))
}

pub fn values_of(result: &dyn Any) -> Result<Values> {
    #[cfg(feature = "libtorch")]
    if let Some(tensors) = crate::backend::torch::values_of_result(result) {
        return tensors;
    }
    let text = |text: &String| Values { layout: Operand::Text(text.clone()), tensors: Vec::new() };
    let known = [
        numbers::<f32>(result, "float32", f64::from),
        numbers::<f64>(result, "float64", f64::from),
        numbers::<u8>(result, "uint8", f64::from),
        numbers::<i32>(result, "int32", f64::from),
        numbers::<u32>(result, "uint32", f64::from),
        numbers::<i64>(result, "int64", |number| number as f64),
        numbers::<u64>(result, "uint64", |number| number as f64),
        numbers::<usize>(result, "uint64", |number| number as f64),
        result.downcast_ref().map(text),
    ];
    match known.into_iter().flatten().next() {
        Some(values) => Ok(values),
        None => bail!(
            "the routine must return a number, a `Vec` or a `Vec<Vec>` of them, a `String`, or tch's `Tensor` or a `Vec` of those"
        ),
    }
}
