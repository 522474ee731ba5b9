//! Reads the numbers in what a routine returns, so that its output can be described and compared with the baseline's.
//! The result may be of any type, so this tries the usual ones in turn: a number, a `Vec` or a `Vec<Vec>` of numbers,
//! and a `String`. A runtime's own tensors are read by the observer instead.

use std::any::Any;

use anyhow::{Context, Result};

use crate::model::{Detail, Operand, Values};

/// Reads a result that is a `Number`, a `Vec` of them or a `Vec<Vec>` of them. Rows of equal length become one tensor,
/// and rows of different lengths become a list of tensors.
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

/// Reads a routine's result. The error lists the types that can be read.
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
        // A text has no shape, so it is read only when the contents are wanted.
        result.downcast_ref().filter(|_| detail == Detail::Contents).map(text),
    ];
    known.into_iter().flatten().next().context(
        "the routine must return a number, a `Vec` or a `Vec<Vec>` of them, a `String`, or tch's `Tensor` or a `Vec` of those",
    )
}
