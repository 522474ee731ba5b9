//! NumPy's array files. tch's reader trusts the header's shape, and reads past a truncated file.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use npyz::{DType, NpyHeader, Order};
use tch::{Kind, Tensor};

use super::weights::tensor_from_reader;

pub fn read(mut file: impl Read) -> Result<Tensor> {
    let header = NpyHeader::from_reader(&mut file)?;
    let DType::Plain(code) = header.dtype() else { bail!("it holds records, not numbers") };
    let kind = match code.to_string().trim_start_matches(['<', '|']) {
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
        other => bail!("its dtype `{other}` is not supported; convert it with astype()"),
    };
    let bytes = header.shape().iter().fold(kind.elt_size_in_bytes() as u64, |bytes, size| bytes.saturating_mul(*size));
    ensure!(bytes <= crate::profile::MAX_INPUT_BYTES, "it is larger than the limit for inputs");
    let flat = tensor_from_reader(file, bytes)?.f_view_dtype(kind)?;
    let mut shape: Vec<i64> = header.shape().iter().map(|size| *size as i64).collect();
    if header.order() == Order::C {
        return Ok(flat.f_view(shape.as_slice())?);
    }
    shape.reverse();
    let axes: Vec<i64> = (0..shape.len() as i64).rev().collect();
    Ok(flat.f_view(shape.as_slice())?.f_permute(axes)?.f_contiguous()?)
}

pub fn read_archive(path: &Path) -> Result<Vec<(String, Tensor)>> {
    let mut archive = super::zip_file::open_zip(path)?;
    let entries = (0..archive.len()).map(|index| {
        let entry = archive.by_index(index)?;
        Ok((entry.name()?.trim_end_matches(".npy").to_owned(), read(entry)?))
    });
    entries.collect()
}
