//! Reads an input from a `.npy`, `.npz` or `.safetensors` file.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use latency_budget_core::formats::array_files::{self, NpyFile, NpyLayout, Readers};
use safetensors::SafeTensors;

use super::array::{Array, Element};

pub fn read(path: &Path, key: Option<&str>) -> Result<Array> {
    array_files::read(path, key, Readers { npy, safetensors })
}

fn element(stored_as: &str) -> Result<&'static Element> {
    Element::named(stored_as).with_context(|| array_files::unsupported(stored_as))
}

fn npy(file: &mut NpyFile) -> Result<Array> {
    let layout = NpyLayout::read(file)?;
    let (element, mut bytes) = (element(&layout.code)?, Vec::new());
    let length = layout.bytes(element.size)?;
    ensure!(file.take(length).read_to_end(&mut bytes)? as u64 == length, "it is truncated");
    if layout.is_column_major {
        let stored = |mut index: usize| {
            let mut place = 0;
            for size in layout.shape.iter().rev().map(|size| *size as usize) {
                (place, index) = (place * size + index % size, index / size);
            }
            &bytes[place * element.size..][..element.size]
        };
        bytes = (0..bytes.len() / element.size).flat_map(stored).copied().collect();
    }
    Ok(Array { element, shape: layout.shape, bytes })
}

fn safetensors(path: &Path) -> Result<Vec<(String, Array)>> {
    let bytes = super::file::map(path)?;
    let tensors = SafeTensors::deserialize(&bytes)?.tensors().into_iter().map(|(name, view)| {
        let shape = view.shape().iter().map(|size| *size as i64).collect();
        Ok((name, Array { element: element(&format!("{:?}", view.dtype()))?, shape, bytes: view.data().to_vec() }))
    });
    tensors.collect()
}
