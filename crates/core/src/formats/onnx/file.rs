//! Reads a model's file within limits, and finds the files that hold its weights.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use prost::Message;
use prost::bytes::Bytes;

use super::proto::{self, look_up};
use crate::util::display::{self, printable};
use crate::util::files::LFS_POINTER;

/// Protobuf's own.
const MAX_BYTES: u64 = 2 << 30;
const DAMAGED: &str = "it is truncated or damaged, or is not an ONNX model; export or download it again";

/// Mapped, so that the weights within it are never read.
pub fn map(path: &Path) -> Result<Bytes> {
    // SAFETY: a file that is cut short meanwhile ends the process with a signal, and corrupts nothing.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&File::open(path)?) }?))
}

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

/// Also makes sure that its external data is all there.
pub fn read_checked(path: &Path) -> Result<proto::Model> {
    read(path).and_then(|model| check_data_files(&model, path).map(|()| model)).with_context(|| cannot_load(path))
}

pub fn cannot_load(path: &Path) -> String {
    format!("cannot load {}", crate::util::files::shortened(path).display())
}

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

/// Every tensor whose values the model holds, in its graph, its subgraphs and its functions.
fn stored_tensors(model: &proto::Model) -> Vec<&proto::Tensor> {
    let in_functions = model.functions.iter().flat_map(|function| tensors_of_nodes(&function.nodes));
    model.graph.iter().flat_map(tensors_of_graph).chain(in_functions).collect()
}

fn tensors_of_graph(graph: &proto::Graph) -> Vec<&proto::Tensor> {
    graph.initializers.iter().chain(tensors_of_nodes(&graph.nodes)).collect()
}

fn tensors_of_nodes(nodes: &[proto::Node]) -> Vec<&proto::Tensor> {
    let attributes = nodes.iter().flat_map(|node| &node.attributes);
    attributes.flat_map(|it| it.tensor.iter().chain(it.graph.iter().flat_map(tensors_of_graph))).collect()
}

/// Where a tensor's data lies outside the model's file.
struct External<'a> {
    location: &'a str,
    offset: u64,
    length: u64,
}

fn external(tensor: &proto::Tensor) -> Option<External<'_>> {
    let number = |key| look_up(&tensor.external, key).and_then(|text| text.parse().ok()).unwrap_or(0);
    let location = look_up(&tensor.external, "location").filter(|_| tensor.location == 1)?;
    Some(External { location, offset: number("offset"), length: number("length") })
}

fn stays_in_folder(location: &str) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    !location.is_empty() && Path::new(location).components().all(is_plain)
}

/// Each from the model's folder, and none that leads out of it.
pub fn data_files(decoded: &proto::Model) -> Vec<PathBuf> {
    let locations: BTreeSet<&str> =
        stored_tensors(decoded).into_iter().filter_map(external).map(|it| it.location).collect();
    locations
        .into_iter()
        .filter(|it| stays_in_folder(it))
        .map(|it| crate::util::files::normalised(Path::new(it)))
        .collect()
}

fn check_data_files(decoded: &proto::Model, model: &Path) -> Result<()> {
    let ends = stored_tensors(decoded)
        .into_iter()
        .filter_map(external)
        .map(|it| (it.location, it.offset.saturating_add(it.length)));
    // A model hub's cache links both files into one folder elsewhere.
    let folders = [model.with_file_name(".").canonicalize()?, model.canonicalize()?.with_file_name("")];
    for (location, end) in ends.into_grouping_map().max().into_iter().sorted() {
        let name = format!("its external data `{}`", printable(location));
        let outside = format!("{name} lies outside the model's folder; save the model with its data beside it");
        ensure!(stays_in_folder(location), outside);
        let Ok(path) = model.with_file_name(location).canonicalize() else {
            bail!("{name} is missing; keep that file beside the model, under that name")
        };
        ensure!(folders.iter().any(|folder| path.starts_with(folder)), outside);
        ensure!(path.is_file(), "{name} is not a regular file");
        let (file, mut head) = (File::open(&path).with_context(|| format!("cannot read {name}"))?, Vec::new());
        (&file).take(LFS_POINTER.len() as u64).read_to_end(&mut head)?;
        ensure!(head != LFS_POINTER, "{name} is a Git LFS pointer; run `git lfs pull`");
        let length = file.metadata()?.len();
        ensure!(length >= end, "{name} has {length} bytes, and the model needs {end}; export or download both again");
    }
    Ok(())
}

/// Some bytes of a tensor's data, where that is raw. `check_data_files` has passed.
pub fn bytes_of(tensor: &proto::Tensor, model: &Path, start: u64, length: usize) -> Option<Vec<u8>> {
    let Some(External { location, offset, .. }) = external(tensor) else {
        return Some(tensor.raw.get(usize::try_from(start).ok()?..)?.get(..length)?.to_vec());
    };
    let mut bytes = vec![0; length];
    File::open(model.with_file_name(location)).ok()?.read_exact_at(&mut bytes, offset.checked_add(start)?).ok()?;
    Some(bytes)
}
