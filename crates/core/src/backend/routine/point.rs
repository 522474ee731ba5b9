//! What a routine is told of its profile.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use crate::profile::SweepPoint;

// The variant that this thread is setting up or running.
thread_local!(static DRAWN: Cell<Option<usize>> = const { Cell::new(None) });

/// The values of its profile's `sweep` and `mix` that a routine is run for.
#[derive(Clone, Debug)]
pub struct Point {
    sweep: SweepPoint,
    /// For each variant.
    mix: Arc<[SweepPoint]>,
    asked_for: Arc<Mutex<HashSet<String>>>,
}

pub(super) fn draw_on_this_thread(variant: usize) {
    DRAWN.set(Some(variant));
}

impl Point {
    pub(super) fn new(sweep: SweepPoint, mix: Vec<SweepPoint>) -> Self {
        Self { sweep, mix: mix.into(), asked_for: Arc::default() }
    }

    /// The value of a variable, or `None` if the profile has none of that name.
    ///
    /// A set-up that asks for a variable of the `mix` is made once for each combination. If only
    /// the run asks, one set-up serves them all.
    ///
    /// # Panics
    /// If a variable of the `mix` is asked for on a thread that the routine started.
    pub fn get(&self, name: &str) -> Option<i64> {
        let mut asked_for = self.asked_for.lock().unwrap_or_else(PoisonError::into_inner);
        if !asked_for.contains(name) {
            asked_for.insert(name.to_owned());
        }
        if !self.mix[0].contains_key(name) {
            return self.sweep.get(name).copied();
        }
        let variant =
            DRAWN.get().unwrap_or_else(|| panic!("only the thread that the harness called knows a run's `{name}`"));
        self.mix[variant].get(name).copied()
    }

    pub(super) fn asked_for(&self) -> HashSet<String> {
        self.asked_for.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn variants(&self) -> usize {
        self.mix.len()
    }

    pub(super) fn was_asked_for_the_mix(&self) -> bool {
        self.asked_for().iter().any(|name| self.mix[0].contains_key(name))
    }
}
