//! Reads an ONNX file into the structures of `proto`, without copying its weights. A file that cannot be a model gets
//! an error that says what it is instead and what to do, as for a Git LFS pointer or a truncated download.
#![allow(unsafe_code)]

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use prost::bytes::Bytes;

use super::external_data::check_data_files;
use super::proto;
use crate::util::display;
use crate::util::files::{LFS_POINTER, shortened};

/// Protobuf's own limit on the size of a message.
const MAX_BYTES: u64 = 2 << 30;
const DAMAGED: &str = "it is truncated or damaged, or is not an ONNX model; export or download it again";

/// Maps a file into memory, so that the parts which are skipped, such as weights, are never read from the disk.
pub fn map(path: &Path) -> Result<Bytes> {
    // SAFETY: a file that is cut short meanwhile ends the process with a signal, and corrupts nothing.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&File::open(path)?) }?))
}

/// Reads a model's own file, without looking at its external data.
pub fn read(path: &Path) -> Result<proto::Model> {
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() > 0, "it is empty; export or download it again");
    ensure!(
        metadata.len() < MAX_BYTES,
        "it is larger than the limit of {}; save it with external data",
        display::bytes(MAX_BYTES as f64)
    );
    decode(map(path)?)
}

/// Reads a model, and checks that its external data is all there. The error names the file.
pub fn read_checked(path: &Path) -> Result<proto::Model> {
    read(path).and_then(|model| check_data_files(&model, path).map(|()| model)).with_context(|| cannot_load(path))
}

/// Returns the words that begin every error about loading the model at `path`.
pub fn cannot_load(path: &Path) -> String {
    format!("cannot load {}", shortened(path).display())
}

/// Decodes the bytes of a model's file.
pub fn decode(bytes: Bytes) -> Result<proto::Model> {
    ensure!(!bytes.starts_with(LFS_POINTER), "it is a Git LFS pointer, not the model; run `git lfs pull`");
    ensure!(
        bytes.get(4..8) != Some(b"ORTM"),
        "it is in the ORT format; name the .onnx file that it was converted from"
    );
    match proto::Model::decode(bytes) {
        Ok(model) if model.graph.is_some() && !model.opsets.is_empty() => Ok(model),
        Err(error) if error.to_string().contains("recursion limit") => {
            bail!("its subgraphs nest deeper than the limit of 30")
        }
        _ => bail!(DAMAGED),
    }
}
