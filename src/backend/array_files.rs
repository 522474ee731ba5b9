//! The files that an input can come from, whatever a runtime makes of their arrays.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyHeader, Order};

use super::zip_file::open_zip;
use crate::display::{abridged, did_you_mean};

pub struct NpyLayout {
    /// Of its type, such as `f4`.
    pub code: String,
    pub shape: Vec<i64>,
    pub is_column_major: bool,
}

impl NpyLayout {
    /// Leaves `file` at the data.
    pub fn read(file: &mut dyn Read) -> Result<Self> {
        let header = NpyHeader::from_reader(file)?;
        let DType::Plain(code) = header.dtype() else { bail!("it holds records, not numbers") };
        Ok(Self {
            code: code.to_string().trim_start_matches(['<', '|']).to_owned(),
            shape: header.shape().iter().map(|size| *size as i64).collect(),
            is_column_major: header.order() != Order::C,
        })
    }

    pub fn bytes(&self, element_size: usize) -> Result<u64> {
        let bytes = self.shape.iter().fold(element_size as u64, |bytes, size| bytes.saturating_mul(*size as u64));
        ensure!(bytes <= crate::profile::MAX_INPUT_BYTES, "it is larger than the limit for inputs");
        Ok(bytes)
    }
}

pub fn unsupported(dtype: &str) -> String {
    format!("its dtype `{dtype}` is not supported; convert it with astype()")
}

type Named<Array> = Vec<(String, Array)>;

pub struct Readers<Array> {
    pub npy: fn(&mut dyn Read) -> Result<Array>,
    pub safetensors: fn(&Path) -> Result<Named<Array>>,
}

pub fn read<Array>(path: &Path, key: Option<&str>, readers: Readers<Array>) -> Result<Array> {
    let read = || match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "npy" => {
            ensure!(key.is_none(), "a .npy file holds one array, so `key` does not apply");
            (readers.npy)(&mut BufReader::new(File::open(path)?))
        }
        "npz" => {
            let mut archive = open_zip(path)?;
            let entries = (0..archive.len()).map(|index| {
                let mut entry = archive.by_index(index)?;
                Ok((entry.name()?.trim_end_matches(".npy").to_owned(), (readers.npy)(&mut entry)?))
            });
            choose(entries.collect::<Result<_>>()?, key)
        }
        "safetensors" => choose((readers.safetensors)(path)?, key),
        _ => bail!("it must be a .npy, .npz or .safetensors file"),
    };
    read().with_context(|| format!("cannot read the input {}", path.display()))
}

fn choose<Array>(mut named: Named<Array>, key: Option<&str>) -> Result<Array> {
    let names = || named.iter().map(|(name, _)| name.as_str());
    let index = match key {
        Some(key) => names()
            .position(|name| name == key)
            .with_context(|| format!("it has no `{key}`{}", did_you_mean(key, names())))?,
        None if named.len() == 1 => 0,
        None => bail!("add a `key` to choose among {}", abridged(names())),
    };
    Ok(named.swap_remove(index).1)
}
