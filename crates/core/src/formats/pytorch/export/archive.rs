//! Opens a `.pt2` archive and reads the files within it: the graph, the example inputs, and the bytes of the stored
//! tensors. This file knows where PyTorch puts each of them. Both the libtorch back end and the subcommand read
//! archives through it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::schema::{Payload, Payloads, Program};
use crate::formats::zip_file::{Zip, entry_names, open_zip, verify_checksum};
use crate::util::display;

/// The limit for each file that is read into memory whole: the graph, the indexes and the example inputs.
const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_NODES: usize = 1_000_000;

/// The folders that hold stored tensors. Parameters and persistent buffers are in the first, and the rest in the
/// second.
pub const TENSOR_FOLDERS: [&str; 2] = ["weights", "constants"];

/// An open archive that holds exactly one program.
pub struct Archive {
    zip: Zip,
    /// The top folder that holds every entry, with its trailing slash.
    root: String,
    /// The program's name, which is part of the names of its files.
    model: String,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let zip = open_zip(path)?;
        let names = entry_names(&zip);
        let root = names.iter().find_map(|name| name.strip_suffix("archive_format")).unwrap_or_default().to_owned();
        let programs: Vec<&str> = names
            .iter()
            .filter_map(|name| name.strip_prefix(&root)?.strip_prefix("models/")?.strip_suffix(".json"))
            .collect();
        let model = match programs[..] {
            [only] => only.to_owned(),
            [] => bail!("the archive holds no program"),
            _ => bail!("the archive holds several programs ({}); save one alone", display::abridged(programs)),
        };
        Ok(Self { zip, root, model })
    }

    /// Reads a whole file. `name` is relative to the archive's top folder.
    pub fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        let entry =
            self.zip.by_name(&format!("{}{name}", self.root)).with_context(|| format!("the archive lacks {name}"))?;
        ensure!(
            entry.size() <= MAX_FILE_BYTES,
            "{name} is larger than the limit of {}",
            display::bytes(MAX_FILE_BYTES as f64)
        );
        let mut bytes = Vec::new();
        entry.take(MAX_FILE_BYTES).read_to_end(&mut bytes).with_context(|| format!("{name} is damaged"))?;
        Ok(bytes)
    }

    /// Reads and parses the exported graph, with its signature.
    pub fn program(&mut self) -> Result<Program> {
        let json = String::from_utf8(self.read(&format!("models/{}.json", self.model))?);
        let json = json.context("its graph is damaged")?;
        // Every node has this key, in subgraphs too, so they can be counted before any is built.
        let too_many = json.matches("\"target\":").nth(MAX_NODES).is_some();
        ensure!(!too_many, "it has more than the limit of {} nodes", display::exact(MAX_NODES as u64));
        Program::parse(json.as_bytes())
    }

    /// Returns the example inputs as `torch.save` wrote them, or `None` if the program was saved without any.
    pub fn sample_inputs(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(Some(self.read(&format!("data/sample_inputs/{}.pt", self.model))?).filter(|bytes| !bytes.is_empty()))
    }

    /// Returns the name of the one pickle in which PyTorch 2.8 saved a folder's tensors. Later versions have none.
    pub fn legacy_pickle(&self, folder: &str) -> Option<String> {
        let name = format!("data/{folder}/{}.pt", self.model);
        self.zip.index_for_name(&format!("{}{name}", self.root)).map(|_| name)
    }

    /// Reads the index of a folder, which gives the type, the shape and the file of each tensor by its name.
    pub fn tensor_index(&mut self, folder: &str) -> Result<IndexMap<String, Payload>> {
        let json = self.read(&format!("data/{folder}/{}_{folder}_config.json", self.model))?;
        let index: Payloads =
            serde_json::from_slice(&json).with_context(|| format!("the index of its {folder} is damaged"))?;
        Ok(index.config)
    }

    /// Gives `read` a stream of a tensor's storage and its length in bytes, and then verifies the checksum.
    pub fn read_storage<T>(
        &mut self,
        folder: &str,
        payload: &Payload,
        read: impl FnOnce(&mut dyn Read, u64) -> Result<T>,
    ) -> Result<T> {
        let mut entry = self.zip.by_name(&format!("{}data/{folder}/{}", self.root, payload.path_name))?;
        let bytes = entry.size();
        let storage = read(&mut entry, bytes)?;
        verify_checksum(&mut entry)?;
        Ok(storage)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn what_a_gpu_export_keeps_on_the_cpu_stays_there() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/end-to-end/fixtures");
        let graph = |name| Archive::open(&fixtures.join(name)).unwrap().program().unwrap().graph_module.graph;
        assert_eq!(graph("gpu.pt2").kept_on_cpu(), HashSet::from(["b_scale", "rows"]));
        assert_eq!(graph("stack.pt2").kept_on_cpu(), HashSet::new());
    }
}
