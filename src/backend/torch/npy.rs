//! NumPy's array files. tch's reader trusts the header's shape, and reads past a truncated file.

use anyhow::{Result, bail};
use tch::{Kind, Tensor};

use super::weights::tensor_from_reader;
use crate::backend::array_files::{NpyFile, NpyLayout, unsupported};

pub fn read(file: &mut NpyFile) -> Result<Tensor> {
    let layout = NpyLayout::read(file)?;
    let kind = match layout.code.as_str() {
        "f2" => Kind::Half,
        "f4" => Kind::Float,
        "f8" => Kind::Double,
        "i1" => Kind::Int8,
        "i2" => Kind::Int16,
        "i4" => Kind::Int,
        "i8" => Kind::Int64,
        "u1" => Kind::Uint8,
        "b1" => Kind::Bool,
        "c8" => Kind::ComplexFloat,
        "c16" => Kind::ComplexDouble,
        other => bail!(unsupported(other)),
    };
    let flat = tensor_from_reader(file, layout.bytes(kind.elt_size_in_bytes())?)?.f_view_dtype(kind)?;
    let mut shape = layout.shape;
    if !layout.is_column_major {
        return Ok(flat.f_view(shape.as_slice())?);
    }
    shape.reverse();
    let axes: Vec<i64> = (0..shape.len() as i64).rev().collect();
    Ok(flat.f_view(shape.as_slice())?.f_permute(axes)?.f_contiguous()?)
}
