//! Memoises slow work, such as a build or a checkout, that several profiles may need. A failure is remembered too, so
//! each profile reports the same error without the work being tried again.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;

use anyhow::{Result, anyhow};

/// The results of the work so far, by key. An error is kept as its text, since `anyhow`'s errors cannot be cloned.
pub struct Memo<Key, Value>(RefCell<HashMap<Key, Result<Value, String>>>);

impl<Key, Value> Default for Memo<Key, Value> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<Key: Eq + Hash, Value: Clone> Memo<Key, Value> {
    /// Returns the value for `key`, if that work has been done and did not fail.
    pub fn known(&self, key: &Key) -> Option<Value> {
        self.0.borrow().get(key)?.clone().ok()
    }

    /// Forgets every result, so that the work is done again when it is next needed.
    pub fn forget(&self) {
        self.0.borrow_mut().clear();
    }

    /// Returns the result for `key`, and does `work` to get it if this is the first time.
    pub fn get(&self, key: Key, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let known = self.0.borrow().get(&key).cloned();
        let result = known.unwrap_or_else(|| work().map_err(|error| format!("{error:#}")));
        self.0.borrow_mut().insert(key, result.clone());
        result.map_err(|cause| anyhow!(cause))
    }
}
