//! Measures `resident`, `growth` and `load_time`, before the profile's sampling begins. Each of them needs a fresh
//! worker that does nothing else.

use std::time::Duration;

use super::context::Gate;
use crate::backend::LoadError;
use crate::launcher::{WorkerSpec, measure_memory};
use crate::model::Metric;
use crate::plan::Budget;
use crate::profile::ProfileSpec;
use crate::protocol::{Footprint, MemoryRequest};
use crate::quantity::Nanos;
use crate::sampling::LoadTimes;
use crate::verdict::{self, Outcome};

/// Under `max_time = "auto"`, measuring growth takes at most this long.
const AUTO_TIME: Duration = Duration::from_secs(30);

/// What the workers that measure memory and load time have found.
pub struct MemoryAndLoading {
    pub footprint: Footprint,
    /// This is the outcome of `resident` and `growth` if their worker failed.
    pub memory_failure: Option<Outcome>,
    pub load_times: Vec<Nanos>,
    /// This is the outcome of `load_time`, if that has a budget.
    pub load_time: Option<Outcome>,
}

impl Gate<'_> {
    /// Measures the model's memory. It starts no worker unless `budgets` have `resident` or `growth`.
    pub fn footprint(
        &self,
        spec: &ProfileSpec,
        model: &WorkerSpec,
        budgets: &[Budget],
        progress: &dyn Fn(&str),
    ) -> Result<Footprint, LoadError> {
        let limit = |metric| budgets.iter().find(|budget| budget.metric == metric).map(|it| it.limit.value.number());
        let max_time = spec.settings.max_time.unwrap_or(AUTO_TIME);
        let wanted =
            MemoryRequest { resident: limit(Metric::Resident).is_some(), growth: limit(Metric::Growth), max_time };
        if !wanted.resident && wanted.growth.is_none() {
            return Ok(Footprint::default());
        }
        progress("measuring its memory");
        measure_memory(self.resolver.launcher, model, spec.settings.timeout, wanted)
    }

    /// Starts no worker for a figure that has no budget.
    pub(super) fn measure_memory_and_loading(
        &self,
        spec: &ProfileSpec,
        candidate: &WorkerSpec,
        budgets: &[Budget],
        progress: &dyn Fn(&str),
    ) -> MemoryAndLoading {
        let failed = |error: LoadError| Outcome::failed(&error.into());
        let (footprint, memory_failure) = match self.footprint(spec, candidate, budgets, progress) {
            Ok(footprint) => (footprint, None),
            Err(error) => (Footprint::default(), Some(failed(error))),
        };
        let mut loads = LoadTimes::new(self.resolver.launcher, candidate, spec.settings.timeout, progress);
        let budget = budgets.iter().find(|budget| budget.metric == Metric::LoadTime);
        let load_time =
            budget.map(|budget| verdict::decide_load_time(&mut loads, spec, *budget).unwrap_or_else(failed));
        MemoryAndLoading { footprint, memory_failure, load_times: loads.times, load_time }
    }
}
