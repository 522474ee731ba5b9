//! The files within a `.pt2` archive.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use latency_budget_core::formats::zip_file::{Zip, entry_names, open_zip, verify_checksum};
use latency_budget_core::util::display;
use tch::Tensor;

use super::schema::{Payload, Payloads, Program, Size};
use super::stand_ins;
use crate::torch::inputs::Datum;
use crate::torch::value::Value;
use crate::torch::weights::tensor_from_reader;

/// For each file that is read whole: the graph, the indexes and the sample inputs.
const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_NODES: usize = 1_000_000;

pub struct Archive {
    zip: Zip,
    /// The folder that holds everything, with its slash.
    root: String,
    /// The name of the program within it.
    model: String,
    /// For the tensors that it lacks.
    seed: u64,
}

pub struct Stored {
    pub tensor: Tensor,
    /// PyTorch 2.8 does not say.
    pub is_parameter: Option<bool>,
    /// Whether the archive has only its shape, as after an export on the meta device.
    pub is_stand_in: bool,
}

impl Archive {
    pub fn open(path: &Path, seed: u64) -> Result<Self> {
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
        Ok(Self { zip, root, model, seed })
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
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

    pub fn program(&mut self) -> Result<Program> {
        let json = String::from_utf8(self.read(&format!("models/{}.json", self.model))?);
        let json = json.context("its graph is damaged")?;
        // Every node has this key, in subgraphs too, so they can be counted before any is built.
        let too_many = json.matches("\"target\":").nth(MAX_NODES).is_some();
        ensure!(!too_many, "it has more than the limit of {} nodes", display::exact(MAX_NODES as u64));
        Program::parse(json.as_bytes())
    }

    /// What `torch.save` wrote of the example inputs, if there were any.
    pub fn sample_inputs(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(Some(self.read(&format!("data/sample_inputs/{}.pt", self.model))?).filter(|bytes| !bytes.is_empty()))
    }

    /// The parameters, buffers and constants, on the CPU. Tied ones share their memory.
    pub fn tensors(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<IndexMap<String, Stored>> {
        let mut stored = IndexMap::new();
        for folder in ["weights", "constants"] {
            let pickle = format!("data/{folder}/{}.pt", self.model);
            if self.zip.index_for_name(&format!("{}{pickle}", self.root)).is_some() {
                let tensors = self.pickled(&pickle).context(
                    "PyTorch 2.8 saved its weights in a form that cannot be read here; export it again with 2.9 or newer",
                )?;
                stored.extend(tensors.into_iter().filter(|(name, _)| is_wanted(name)));
                continue;
            }
            let index = self.read(&format!("data/{folder}/{}_{folder}_config.json", self.model))?;
            let payloads: Payloads =
                serde_json::from_slice(&index).with_context(|| format!("the index of its {folder} is damaged"))?;
            let mut storages = HashMap::new();
            for (name, payload) in payloads.config.into_iter().filter(|(name, _)| is_wanted(name)) {
                let tensor = self.tensor(folder, &name, &payload, &mut storages);
                let tensor = tensor.with_context(|| format!("cannot read `{name}`"))?;
                stored.insert(name, tensor);
            }
        }
        Ok(stored)
    }

    fn pickled(&mut self, entry: &str) -> Result<Vec<(String, Stored)>> {
        let Datum::Dict(entries) = Datum::from_value(&Value::unpickle(&self.read(entry)?)?)? else {
            bail!("{entry} is not a dictionary")
        };
        let stored = |(name, datum)| match datum {
            Datum::Tensor(tensor) => {
                Ok((name, Stored { tensor: tensor.f_detach()?, is_parameter: None, is_stand_in: false }))
            }
            _ => bail!("`{name}` is not a tensor"),
        };
        entries.into_iter().map(stored).collect()
    }

    fn tensor(
        &mut self,
        folder: &str,
        name: &str,
        payload: &Payload,
        storages: &mut HashMap<String, Tensor>,
    ) -> Result<Stored> {
        let meta = payload.tensor_meta.as_ref().filter(|_| !payload.use_pickle).context(
            "it is a Python object. If it is a tensor subclass, as torchao's are, unpack it before saving: \
             program = program.run_decompositions({})",
        )?;
        if !storages.contains_key(&payload.path_name) {
            let mut entry = self.zip.by_name(&format!("{}data/{folder}/{}", self.root, payload.path_name))?;
            let bytes = entry.size();
            storages.insert(payload.path_name.clone(), tensor_from_reader(&mut entry, bytes)?);
            verify_checksum(&mut entry)?;
        }
        let fixed = |size: &Size| match size {
            Size::Fixed(size) => Ok(*size),
            Size::Symbolic { .. } => bail!("its shape is not fixed"),
        };
        let sizes = meta.sizes.iter().map(fixed).collect::<Result<Vec<_>>>()?;
        let strides = meta.strides.iter().map(fixed).collect::<Result<Vec<_>>>()?;
        let (storage, element) = (&storages[&payload.path_name], meta.dtype.element()?);
        let is_stand_in = storage.numel() == 0 && !sizes.contains(&0);
        let tensor = match storage {
            _ if sizes.contains(&0) => element.zeros(&sizes, tch::Device::Cpu)?,
            _ if is_stand_in => stand_ins::weight(name, &sizes, &strides, element, self.seed)?,
            bytes => element.reinterpret(bytes)?.f_as_strided(sizes, strides, fixed(&meta.storage_offset)?)?,
        };
        Ok(Stored { tensor, is_parameter: Some(payload.is_param), is_stand_in })
    }
}
