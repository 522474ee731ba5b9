//! Reads the numbers in what a routine returns, for the types that are usual there.

use std::any::Any;

use anyhow::{Context, Result};

use crate::model::{Detail, Operand, Values};

fn numbers<Number: Copy + 'static>(
    result: &dyn Any,
    detail: Detail,
    dtype: &str,
    widen: fn(Number) -> f64,
) -> Option<Values> {
    let tensor = |shape: &[usize], rows: &[Vec<Number>]| {
        let elements = rows.iter().filter(|_| detail == Detail::Contents).flatten().copied().map(widen);
        Values::tensor(shape.iter().map(|size| *size as i64).collect(), dtype, elements)
    };
    let row = |row: &Vec<Number>| tensor(&[row.len()], std::slice::from_ref(row));
    let rows = |rows: &Vec<Vec<Number>>| match rows.first().map(Vec::len) {
        Some(length) if rows.iter().all(|row| row.len() == length) => tensor(&[rows.len(), length], rows),
        _ => Values::list(rows.iter().map(row)),
    };
    let single = result.downcast_ref().map(|number| tensor(&[], &[vec![*number]]));
    single.or_else(|| result.downcast_ref().map(row)).or_else(|| result.downcast_ref().map(rows))
}

pub fn values_of(result: &dyn Any, detail: Detail) -> Result<Values> {
    let text = |text: &String| Values { layout: Operand::Text(text.clone()), tensors: Vec::new() };
    let known = [
        numbers::<f32>(result, detail, "float32", f64::from),
        numbers::<f64>(result, detail, "float64", f64::from),
        numbers::<u8>(result, detail, "uint8", f64::from),
        numbers::<i32>(result, detail, "int32", f64::from),
        numbers::<u32>(result, detail, "uint32", f64::from),
        numbers::<i64>(result, detail, "int64", |number| number as f64),
        numbers::<u64>(result, detail, "uint64", |number| number as f64),
        numbers::<usize>(result, detail, "uint64", |number| number as f64),
        // Text has no shape.
        result.downcast_ref().filter(|_| detail == Detail::Contents).map(text),
    ];
    known.into_iter().flatten().next().context(
        "the routine must return a number, a `Vec` or a `Vec<Vec>` of them, a `String`, or tch's `Tensor` or a `Vec` of those",
    )
}
