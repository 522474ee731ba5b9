//! Reads the array that a profile's `file` input names, from a `.npy`, `.npz` or `.safetensors` file.
//!
//! Every back end uses this reader. Those of tch lack some types, and read past the end of a truncated `.npy` file.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use safetensors::SafeTensors;
use zip::CompressionMethod;

use super::npy;
use super::onnx::file::map;
use super::zip_file::{open_zip, verify_checksum};
use crate::model::{Array, Buffer, DType, unsupported_dtype};
use crate::util::display::{abridged, did_you_mean};

/// Deflating shrinks data by at most this factor.
const MAX_COMPRESSION: u64 = 1032;

/// Reads one array. `key` names it, and may be left out if the file holds only one.
pub fn read<Bytes: Buffer>(path: &Path, key: Option<&str>) -> Result<Array<Bytes>> {
    let array = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "npy" => read_npy(path, key),
        "npz" => read_npz(path, key),
        "safetensors" => read_safetensors(path, key),
        _ => Err(anyhow!("it must be a .npy, .npz or .safetensors file")),
    };
    array.with_context(|| format!("cannot read the input {}", path.display()))
}

fn read_npy<Bytes: Buffer>(path: &Path, key: Option<&str>) -> Result<Array<Bytes>> {
    ensure!(key.is_none(), "a .npy file holds one array, so `key` does not apply");
    npy::read(BufReader::new(File::open(path)?), path.metadata()?.len())
}

fn read_npz<Bytes: Buffer>(path: &Path, key: Option<&str>) -> Result<Array<Bytes>> {
    let mut archive = open_zip(path)?;
    let mut indices = Vec::new();
    for index in 0..archive.len() {
        indices.push((archive.by_index_raw(index)?.name()?.trim_end_matches(".npy").to_owned(), index));
    }
    let mut entry = archive.by_index(choose(indices, key)?)?;

    // The archive's directory may overstate the entry's size, so that is capped by what the file could unpack to.
    let packed_length = entry.compressed_size().min(path.metadata()?.len());
    let growth = if entry.compression() == CompressionMethod::Stored { 1 } else { MAX_COMPRESSION };
    let length = entry.size().min(packed_length.saturating_mul(growth));

    let name = entry.name()?.into_owned();
    let array = npy::read(&mut entry, length).with_context(|| format!("in {name}"))?;
    verify_checksum(&mut entry)?;
    Ok(array)
}

fn read_safetensors<Bytes: Buffer>(path: &Path, key: Option<&str>) -> Result<Array<Bytes>> {
    let file = map(path)?;
    let tensor = choose(SafeTensors::deserialize(&file)?.tensors(), key)?;
    let code = format!("{:?}", tensor.dtype());
    Ok(Array {
        dtype: DType::with_safetensors_code(&code).with_context(|| unsupported_dtype(&code))?,
        shape: tensor.shape().iter().map(|size| *size as i64).collect(),
        bytes: Bytes::copy_of(tensor.data())?,
    })
}

/// Returns the item that `key` names, or the only one if there is no key.
fn choose<Item>(mut named: Vec<(String, Item)>, key: Option<&str>) -> Result<Item> {
    let names = || named.iter().map(|(name, _)| name.as_str());
    let index = match key {
        Some(key) => names()
            .position(|name| name == key)
            .with_context(|| format!("it has no `{key}`{}", did_you_mean(key, names())))?,
        None if named.len() == 1 => 0,
        None => bail!("add a `key` to choose among {}", abridged(names())),
    };
    let (_, item) = named.swap_remove(index);
    Ok(item)
}
