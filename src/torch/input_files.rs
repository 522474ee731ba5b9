//! Reads an input from a file. tch's own readers lack some types, and read past a truncated `.npy` file.

use std::path::Path;

use anyhow::{Context, Result};
use latency_budget_core::formats::array_files::{self, NpyFile, NpyLayout, Readers, unsupported};
use safetensors::SafeTensors;
use tch::Tensor;

use super::element::Element;
use super::weights::tensor_from_reader;

pub fn read(path: &Path, key: Option<&str>) -> Result<Tensor> {
    array_files::read(path, key, Readers { npy, safetensors })
}

fn element(stored_as: &str) -> Result<Element> {
    Element::stored_as(stored_as).with_context(|| unsupported(stored_as))
}

fn safetensors(path: &Path) -> Result<Vec<(String, Tensor)>> {
    let bytes = std::fs::read(path)?;
    let tensors = SafeTensors::deserialize(&bytes)?.tensors().into_iter().map(|(name, view)| {
        let shape: Vec<i64> = view.shape().iter().map(|size| *size as i64).collect();
        let flat = tensor_from_reader(view.data(), view.data().len() as u64)?;
        Ok((name, element(&format!("{:?}", view.dtype()))?.reinterpret(&flat)?.f_view(shape.as_slice())?))
    });
    tensors.collect()
}

fn npy(file: &mut NpyFile) -> Result<Tensor> {
    let layout = NpyLayout::read(file)?;
    let element = element(&layout.code)?;
    let flat = element.reinterpret(&tensor_from_reader(file, layout.bytes(element.bytes()?)?)?)?;
    let mut shape = layout.shape;
    if !layout.is_column_major {
        return Ok(flat.f_view(shape.as_slice())?);
    }
    shape.reverse();
    let axes: Vec<i64> = (0..shape.len() as i64).rev().collect();
    Ok(flat.f_view(shape.as_slice())?.f_permute(axes)?.f_contiguous()?)
}
