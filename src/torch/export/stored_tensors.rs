//! Loads the parameters, buffers and constants of a `torch.export` archive as tensors on the CPU. The archive stores
//! each storage once as raw bytes, and each tensor as a view of one, so tied weights share their memory here too. A
//! tensor whose bytes the archive lacks gets seeded values from `stand_ins`.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use latency_budget_core::formats::pytorch::export::archive::{Archive, TENSOR_FOLDERS};
use latency_budget_core::formats::pytorch::export::schema::{Payload, Size};
use tch::Tensor;

use super::stand_ins;
use crate::torch::arguments::InputValue;
use crate::torch::element::ElementType;
use crate::torch::strides::with_strides;
use crate::torch::value::Value;
use crate::torch::weights::tensor_from_reader;

/// An open archive, from which tensors can be loaded.
pub struct TensorReader {
    pub archive: Archive,
    /// The seed for the values of tensors that the archive lacks.
    pub seed: u64,
}

/// A parameter, buffer or constant as it was saved.
pub struct StoredTensor {
    pub tensor: Tensor,
    /// This is `None` in an archive from PyTorch 2.8, which does not say.
    pub is_parameter: Option<bool>,
    /// Whether the archive has only its shape, as after an export on the meta device.
    pub is_stand_in: bool,
}

impl TensorReader {
    /// Loads each tensor whose name `is_wanted`.
    pub fn tensors(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<IndexMap<String, StoredTensor>> {
        let mut stored = IndexMap::new();
        for folder in TENSOR_FOLDERS {
            if let Some(pickle) = self.archive.legacy_pickle(folder) {
                let tensors = self.pickled_tensors(&pickle).context(
                    "PyTorch 2.8 saved its weights in a form that cannot be read here; export it again with 2.9 or newer",
                )?;
                stored.extend(tensors.into_iter().filter(|(name, _)| is_wanted(name)));
                continue;
            }
            let mut storages = HashMap::new();
            for (name, payload) in self.archive.tensor_index(folder)?.into_iter().filter(|(name, _)| is_wanted(name)) {
                let tensor = self.tensor(folder, &name, &payload, &mut storages);
                let tensor = tensor.with_context(|| format!("cannot read `{name}`"))?;
                stored.insert(name, tensor);
            }
        }
        Ok(stored)
    }

    /// Loads a pickled dictionary of tensors, which is how PyTorch 2.8 saved them.
    fn pickled_tensors(&mut self, entry: &str) -> Result<Vec<(String, StoredTensor)>> {
        let InputValue::Dict(entries) = InputValue::from_value(&Value::unpickle(&self.archive.read(entry)?)?)? else {
            bail!("{entry} is not a dictionary")
        };
        let stored = |(name, datum)| match datum {
            InputValue::Tensor(tensor) => {
                Ok((name, StoredTensor { tensor: tensor.f_detach()?, is_parameter: None, is_stand_in: false }))
            }
            _ => bail!("`{name}` is not a tensor"),
        };
        entries.into_iter().map(stored).collect()
    }

    /// Loads one tensor. `storages` keeps the bytes that have been read so far, by the names of their files.
    fn tensor(
        &mut self,
        folder: &str,
        name: &str,
        payload: &Payload,
        storages: &mut HashMap<String, Tensor>,
    ) -> Result<StoredTensor> {
        let meta = payload.tensor_meta.as_ref().filter(|_| !payload.use_pickle).context(
            "it is a Python object. If it is a tensor subclass, as torchao's are, unpack it before saving: \
             program = program.run_decompositions({})",
        )?;
        if !storages.contains_key(&payload.path_name) {
            let storage =
                self.archive.read_storage(folder, payload, |reader, bytes| tensor_from_reader(reader, bytes))?;
            storages.insert(payload.path_name.clone(), storage);
        }
        let storage = &storages[&payload.path_name];
        let fixed = |size: &Size| match size {
            Size::Fixed(size) => Ok(*size),
            Size::Symbolic { .. } => bail!("its shape is not fixed"),
        };
        let sizes = meta.sizes.iter().map(fixed).collect::<Result<Vec<_>>>()?;
        let strides = meta.strides.iter().map(fixed).collect::<Result<Vec<_>>>()?;
        let element = ElementType::in_archive(meta.dtype.0)?;
        let is_empty = sizes.contains(&0);
        let is_stand_in = storage.numel() == 0 && !is_empty;
        let tensor = if is_empty {
            element.zeros(&sizes, tch::Device::Cpu)?
        } else if is_stand_in {
            with_strides(&stand_ins::weight(name, &sizes, element, self.seed)?, &strides)?
        } else {
            element.reinterpret(storage)?.f_as_strided(sizes, strides, fixed(&meta.storage_offset)?)?
        };
        Ok(StoredTensor { tensor, is_parameter: Some(payload.is_param), is_stand_in })
    }
}
