//! What a routine is told of its profile.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use crate::profile::SweepPoint;

/// The point of its profile's `sweep` that a [routine](crate::Harness::routine) is set up for.
#[derive(Clone, Debug)]
pub struct Point {
    values: SweepPoint,
    asked_for: Arc<Mutex<HashSet<String>>>,
}

impl Point {
    pub(super) fn new(values: SweepPoint) -> Self {
        Self { values, asked_for: Arc::default() }
    }

    /// The value of a variable, or `None` if the profile has none of that name.
    pub fn get(&self, name: &str) -> Option<i64> {
        let mut asked_for = self.asked_for.lock().unwrap_or_else(PoisonError::into_inner);
        if !asked_for.contains(name) {
            asked_for.insert(name.to_owned());
        }
        self.values.get(name).copied()
    }

    pub(super) fn asked_for(&self) -> HashSet<String> {
        self.asked_for.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
