//! The files that an input can come from, whatever a runtime makes of their arrays.

use std::fs::File;
use std::io::{BufReader, Read, Take};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use zip::CompressionMethod;

use super::zip_file::{open_zip, verify_checksum};
use crate::util::display::{abridged, did_you_mean, exact};

/// The most that deflating can shrink data by.
const MAX_COMPRESSION: u64 = 1032;

/// A `.npy` file or entry, which knows how many bytes it has left.
pub type NpyFile<'a> = Take<&'a mut dyn Read>;

pub struct NpyLayout {
    /// Of its type, such as `f4`.
    pub code: String,
    pub shape: Vec<i64>,
    pub is_column_major: bool,
    bytes_held: u64,
}

impl NpyLayout {
    /// Leaves `file` at the data.
    pub fn read(file: &mut NpyFile) -> Result<Self> {
        let header = header(file)?;
        let field = |name: &str, pattern: &str| {
            let found = Regex::new(&format!(r#"['"]{name}['"]\s*:\s*{pattern}"#)).ok()?.captures(&header)?;
            Some(found.get(1)?.as_str())
        };
        let damaged = "its header is damaged";
        ensure!(field("descr", r"(\[)").is_none(), "it holds records, not numbers");
        let sizes = field("shape", r"[(\[]([\d\s,]*)[)\]]").context(damaged)?.split(',').map(str::trim);
        let shape = sizes.filter(|size| !size.is_empty()).map(str::parse).collect::<Result<Vec<i64>, _>>();
        let shape = shape.context(damaged)?;
        ensure!(
            shape.iter().try_fold(1_u64, |elements, size| elements.checked_mul(*size.max(&1) as u64)).is_some(),
            "its header promises more than 2^64 elements, and it holds {} bytes",
            exact(file.limit())
        );
        Ok(Self {
            code: field("descr", r#"['"][<|]?([^'"]+)"#).context(damaged)?.to_owned(),
            shape,
            is_column_major: field("fortran_order", "(True|False)").context(damaged)? == "True",
            bytes_held: file.limit(),
        })
    }

    /// Of its data, once it is known that they are there and may be allocated.
    pub fn bytes(&self, element_size: usize) -> Result<u64> {
        let bytes = self.shape.iter().fold(element_size as u64, |bytes, size| bytes.saturating_mul(*size as u64));
        let is_allowed = bytes <= crate::profile::MAX_INPUT_BYTES;
        ensure!(
            bytes <= self.bytes_held,
            "it is truncated: its header promises {} bytes of data{}, and it holds {}",
            exact(bytes),
            if is_allowed { "" } else { ", which is larger than the limit for inputs" },
            exact(self.bytes_held)
        );
        ensure!(is_allowed, "it is larger than the limit for inputs");
        Ok(bytes)
    }
}

/// All before the data, which ends in a Python dictionary.
fn header(file: &mut NpyFile) -> Result<String> {
    let (held, mut header) = (file.limit(), Vec::new());
    file.take(12).read_to_end(&mut header)?;
    let length = match header.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ..]) => 10 + u64::from(u16::from_le_bytes([a, b])),
        Some(&[_, _, a, b, c, d]) => 12 + u64::from(u32::from_le_bytes([a, b, c, d])),
        _ => bail!("it is not a NumPy array"),
    };
    ensure!(
        length <= held,
        "it is truncated: it promises {} bytes of header, and it holds {}",
        exact(length),
        exact(held)
    );
    file.take(length.saturating_sub(12)).read_to_end(&mut header)?;
    Ok(String::from_utf8_lossy(&header).into_owned())
}

pub fn unsupported(dtype: &str) -> String {
    format!("its dtype `{dtype}` is not supported; convert it with astype()")
}

type Named<Array> = Vec<(String, Array)>;

pub struct Readers<Array> {
    pub npy: fn(&mut NpyFile) -> Result<Array>,
    pub safetensors: fn(&Path) -> Result<Named<Array>>,
}

pub fn read<Array>(path: &Path, key: Option<&str>, readers: Readers<Array>) -> Result<Array> {
    let read_npy = |file: &mut dyn Read, bytes| (readers.npy)(&mut file.take(bytes));
    let read = || match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "npy" => {
            ensure!(key.is_none(), "a .npy file holds one array, so `key` does not apply");
            read_npy(&mut BufReader::new(File::open(path)?), path.metadata()?.len())
        }
        "npz" => {
            let mut archive = open_zip(path)?;
            let places = (0..archive.len())
                .map(|index| Ok((archive.by_index_raw(index)?.name()?.trim_end_matches(".npy").to_owned(), index)));
            let index = choose(places.collect::<Result<_>>()?, key)?;
            let mut entry = archive.by_index(index)?;
            // The archive's word for the size is a promise too.
            let growth = if entry.compression() == CompressionMethod::Stored { 1 } else { MAX_COMPRESSION };
            let bytes = entry.size().min(entry.compressed_size().min(path.metadata()?.len()).saturating_mul(growth));
            let name = entry.name()?.into_owned();
            let array = read_npy(&mut entry, bytes).with_context(|| format!("in {name}"))?;
            verify_checksum(&mut entry)?;
            Ok(array)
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

#[test]
fn a_header_gives_the_type_the_shape_and_the_order() {
    let read = |dictionary: &str| {
        let file = [b"\x93NUMPY\x01\x00", &(dictionary.len() as u16).to_le_bytes()[..], dictionary.as_bytes()].concat();
        match NpyLayout::read(&mut (&mut file.as_slice() as &mut dyn Read).take(file.len() as u64)) {
            Ok(layout) => format!("{} {:?} {}", layout.code, layout.shape, layout.is_column_major),
            Err(error) => error.to_string(),
        }
    };
    for (dictionary, expected) in [
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }  \n", "f4 [2, 3] false"),
        ("{'descr': '|b1', 'fortran_order': True, 'shape': (0,), }", "b1 [0] true"),
        (r#"{"shape":(),"fortran_order":False,"descr":">i8"}"#, ">i8 [] false"),
        ("{'descr': [('shape', '<f4')], 'fortran_order': False, 'shape': (1,)}", "it holds records, not numbers"),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "its header is damaged"),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (2 3)}", "its header is damaged"),
        ("{'descr': '<f4', 'shape': (2,)}", "its header is damaged"),
    ] {
        assert_eq!(read(dictionary), expected);
    }
}
