//! Handles the weights that an ONNX model keeps in other files, which ONNX calls external data. A model over 2 GiB must
//! keep them so. This lists those files, checks before loading that they are complete and lie within the model's
//! folder, and reads bytes of a tensor from wherever it is stored.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::proto::{self, look_up};
use crate::util::display::printable;
use crate::util::files::{LFS_POINTER, normalised};

/// The value of `proto::Tensor::location` for a tensor whose data is in another file.
const EXTERNAL: i32 = 1;

/// The place of a tensor's data outside the model's file.
struct ExternalData<'a> {
    /// The path of the file, from the model's folder.
    location: &'a str,
    offset: u64,
    length: u64,
}

impl<'a> ExternalData<'a> {
    /// Returns `None` for a tensor whose data is in the model's own file.
    fn of(tensor: &'a proto::Tensor) -> Option<Self> {
        let number = |key| look_up(&tensor.external, key).and_then(|text| text.parse().ok()).unwrap_or(0);
        let location = look_up(&tensor.external, "location").filter(|_| tensor.location == EXTERNAL)?;
        Some(Self { location, offset: number("offset"), length: number("length") })
    }
}

/// Returns the external data of every tensor in the model's graph, its subgraphs and its functions.
fn all_external_data(model: &proto::Model) -> impl Iterator<Item = ExternalData<'_>> {
    let in_functions = model.functions.iter().flat_map(|function| tensors_of_nodes(&function.nodes));
    model.graph.iter().flat_map(tensors_of_graph).chain(in_functions).filter_map(ExternalData::of)
}

fn tensors_of_graph(graph: &proto::Graph) -> Vec<&proto::Tensor> {
    graph.initializers.iter().chain(tensors_of_nodes(&graph.nodes)).collect()
}

fn tensors_of_nodes(nodes: &[proto::Node]) -> Vec<&proto::Tensor> {
    let mut tensors = Vec::new();
    for attribute in nodes.iter().flat_map(|node| &node.attributes) {
        tensors.extend(&attribute.tensor);
        tensors.extend(attribute.graph.iter().flat_map(tensors_of_graph));
    }
    tensors
}

/// Returns whether `location` is a relative path with no `..` in it.
fn stays_in_folder(location: &str) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    !location.is_empty() && Path::new(location).components().all(is_plain)
}

/// Returns the files that hold a model's external data, as paths from its folder. Any that lead out of the folder are
/// left out.
pub fn data_files(decoded: &proto::Model) -> Vec<PathBuf> {
    let locations: BTreeSet<&str> = all_external_data(decoded).map(|data| data.location).collect();
    let within_folder = locations.into_iter().filter(|location| stays_in_folder(location));
    within_folder.map(|location| normalised(Path::new(location))).collect()
}

/// Checks that each file of external data lies in the folder of `model`, and is as long as its tensors need.
pub(super) fn check_data_files(decoded: &proto::Model, model: &Path) -> Result<()> {
    let ends = all_external_data(decoded).map(|data| (data.location, data.offset.saturating_add(data.length)));
    // A model hub's cache makes both files links into one folder elsewhere, so the folder of the link's target counts
    // too.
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

        let file = File::open(&path).with_context(|| format!("cannot read {name}"))?;
        let mut head = Vec::new();
        (&file).take(LFS_POINTER.len() as u64).read_to_end(&mut head)?;
        ensure!(head != LFS_POINTER, "{name} is a Git LFS pointer; run `git lfs pull`");
        let length = file.metadata()?.len();
        ensure!(length >= end, "{name} has {length} bytes, and the model needs {end}; export or download both again");
    }
    Ok(())
}

/// Reads `length` bytes of a tensor's data from `start` on, or returns `None` if the data is not stored as raw bytes.
/// `model` is the path of a model whose data files have been checked.
pub fn bytes_of(tensor: &proto::Tensor, model: &Path, start: u64, length: usize) -> Option<Vec<u8>> {
    let Some(ExternalData { location, offset, .. }) = ExternalData::of(tensor) else {
        return Some(tensor.raw.get(usize::try_from(start).ok()?..)?.get(..length)?.to_vec());
    };
    let mut bytes = vec![0; length];
    File::open(model.with_file_name(location)).ok()?.read_exact_at(&mut bytes, offset.checked_add(start)?).ok()?;
    Some(bytes)
}
