//! The [`Point`] that a routine's set-up is given, from which it reads the variables of its profile. A variable of the
//! `sweep` has one value for the whole worker. A variable of the `mix` changes from run to run, so its value depends on
//! the variant that the calling thread is running. The point also remembers which variables were asked for.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use crate::profile::SweepPoint;

thread_local! {
    /// The variant that this thread is setting up or running. It is `None` on a thread that the routine started.
    static CURRENT_VARIANT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The values of its profile's `sweep` and `mix` that a routine is run for.
#[derive(Clone, Debug)]
pub struct Point {
    sweep: SweepPoint,
    /// The values of the `mix` in each variant. There is at least one variant, and all have the same variables.
    mix: Arc<[SweepPoint]>,
    /// The names that the routine has passed to `get`, through any clone of this point.
    asked_for: Arc<Mutex<HashSet<String>>>,
}

/// Chooses the values that `Point::get` returns on this thread for the variables of the `mix`.
pub(super) fn set_variant_of_this_thread(variant: usize) {
    CURRENT_VARIANT.set(Some(variant));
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
        // Looking first saves an allocation, since this may be called within a timed run.
        if !asked_for.contains(name) {
            asked_for.insert(name.to_owned());
        }
        if !self.is_in_the_mix(name) {
            return self.sweep.get(name).copied();
        }
        let variant = CURRENT_VARIANT
            .get()
            .unwrap_or_else(|| panic!("only the thread that the harness called knows a run's `{name}`"));
        self.mix[variant].get(name).copied()
    }

    /// Returns the names of the variables that the routine has asked for so far.
    pub(super) fn asked_for(&self) -> HashSet<String> {
        self.asked_for.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn variant_count(&self) -> usize {
        self.mix.len()
    }

    pub(super) fn was_asked_for_the_mix(&self) -> bool {
        self.asked_for().iter().any(|name| self.is_in_the_mix(name))
    }

    fn is_in_the_mix(&self, name: &str) -> bool {
        self.mix[0].contains_key(name)
    }
}
