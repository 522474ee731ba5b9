//! The stored tensors of a loaded archive, as a state that runs can change and a generation puts back.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use tch::Tensor;

use super::archive::Archive;
use crate::torch::format::State;

#[derive(Default)]
pub struct Buffers {
    /// As the program has them.
    pub live: IndexMap<String, Tensor>,
    /// Of those that have changed. `None` is all zeros, as a cache is, and takes no memory.
    as_saved: HashMap<String, Option<Tensor>>,
}

impl Buffers {
    pub fn state(&self) -> Result<State> {
        self.live.iter().map(|(name, tensor)| Ok((name.clone(), tensor.f_internal_version()?.to_string()))).collect()
    }

    pub fn restore(&mut self, changed: &[String], archive: &mut Archive) -> Result<()> {
        for name in changed {
            if !self.as_saved.contains_key(name) {
                let saved = archive.tensors(|stored| stored == name)?.swap_remove(name).map(|stored| stored.tensor);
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

    /// Hugging Face's are `key_cache_N`, of batch × heads × positions × width.
    pub fn cache_length(&self) -> Option<i64> {
        let keys = self.live.iter().filter(|(name, tensor)| name.contains("key_cache") && tensor.dim() == 4);
        keys.map(|(_, tensor)| tensor.size()[2]).max()
    }
}
