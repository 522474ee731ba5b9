//! Remembers slow work for the length of a run, its failures too.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;

use anyhow::{Result, anyhow};

pub struct Once<Key, Value>(RefCell<HashMap<Key, Result<Value, String>>>);

impl<Key, Value> Default for Once<Key, Value> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<Key: Eq + Hash, Value: Clone> Once<Key, Value> {
    /// The value for `key`, if that work has been done and did not fail.
    pub fn known(&self, key: &Key) -> Option<Value> {
        self.0.borrow().get(key)?.clone().ok()
    }

    pub fn forget(&self) {
        self.0.borrow_mut().clear();
    }

    pub fn get(&self, key: Key, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let known = self.0.borrow().get(&key).cloned();
        let result = known.unwrap_or_else(|| work().map_err(|error| format!("{error:#}")));
        self.0.borrow_mut().insert(key, result.clone());
        result.map_err(|cause| anyhow!(cause))
    }
}
