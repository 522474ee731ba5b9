//! Tracks the stored tensors of a loaded archive as the model's state. Some models change their own buffers when they
//! run, as a language model does with its attention cache. The harness has to notice that, and to reset the buffers
//! before it generates another sequence.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use tch::Tensor;

use super::stored_tensors::TensorReader;
use crate::torch::format::StateSnapshot;

/// The parameters, buffers and constants of one loaded model.
#[derive(Default)]
pub struct Buffers {
    /// The tensors that the running model uses, by name.
    pub live: IndexMap<String, Tensor>,
    /// The saved values of the tensors that have had to be reset. `None` stands for all zeros, which is usual for a
    /// cache and so takes no memory.
    as_saved: HashMap<String, Option<Tensor>>,
}

impl Buffers {
    /// Returns each tensor's version counter, which libtorch raises on every write to it.
    pub fn state(&self) -> Result<StateSnapshot> {
        self.live.iter().map(|(name, tensor)| Ok((name.clone(), tensor.f_internal_version()?.to_string()))).collect()
    }

    /// Resets the `changed` tensors to their saved values, which are read from the archive on first use.
    pub fn restore(&mut self, changed: &[String], reader: &mut TensorReader) -> Result<()> {
        for name in changed {
            if !self.as_saved.contains_key(name) {
                let saved = reader.tensors(|stored| stored == name)?.swap_remove(name).map(|stored| stored.tensor);
                let is_zero =
                    |tensor: &Tensor| tensor.f_any().and_then(|any| any.f_int64_value(&[])).is_ok_and(|any| any == 0);
                self.as_saved.insert(name.clone(), saved.filter(|tensor| !is_zero(tensor)));
            }
            match &self.as_saved[name] {
                Some(saved) => self.live[name].f_copy_(saved)?,
                None => drop(self.live[name].f_zero_()?),
            }
        }
        Ok(())
    }

    /// Returns the number of positions that the attention cache has room for. Hugging Face names its buffers
    /// `key_cache_N`, and shapes them as batch × heads × positions × width.
    pub fn cache_length(&self) -> Option<i64> {
        let keys = self.live.iter().filter(|(name, tensor)| name.contains("key_cache") && tensor.dim() == 4);
        keys.map(|(_, tensor)| tensor.size()[2]).max()
    }
}
