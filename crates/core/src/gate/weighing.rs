//! The budgets that workers of their own answer, before the profile's sampling begins.

use std::time::Duration;

use anyhow::Result;

use super::Gate;
use crate::measure::{self, Footprint, LoadTimes, Weighing, WorkerSpec};
use crate::model::Metric;
use crate::plan::Budget;
use crate::profile::ProfileSpec;
use crate::quantity::Nanos;
use crate::verdict::{self, Outcome, Standing};

const AUTO_TIME: Duration = Duration::from_secs(30);

impl Gate<'_> {
    /// Starts no worker unless `budgets` have `resident` or `growth`.
    pub fn footprint(
        &self,
        spec: &ProfileSpec,
        model: &WorkerSpec,
        budgets: &[Budget],
        progress: &dyn Fn(&str),
    ) -> Result<Footprint> {
        let limit = |metric| budgets.iter().find(|budget| budget.metric == metric).map(|it| it.limit.value.number());
        let max_time = spec.settings.max_time.unwrap_or(AUTO_TIME);
        let wanted = Weighing { resident: limit(Metric::Resident).is_some(), growth: limit(Metric::Growth), max_time };
        if !wanted.resident && wanted.growth.is_none() {
            return Ok(Footprint::default());
        }
        progress("measuring its memory");
        measure::weigh(self.resolver.launcher, model, spec.settings.timeout, wanted)
    }

    /// Leaves the verdict on `load_time`, and any failure, in `standing`.
    pub(super) fn weigh(
        &self,
        spec: &ProfileSpec,
        model: &WorkerSpec,
        budgets: &[Budget],
        standing: &mut Standing,
        progress: &dyn Fn(&str),
    ) -> (Footprint, Vec<Nanos>) {
        let footprint = self.footprint(spec, model, budgets, progress);
        standing.failure_to_weigh = footprint.as_ref().err().map(Outcome::failed);
        let mut loads = LoadTimes::new(self.resolver.launcher, model, spec.settings.timeout, progress);
        let decide = |budget: &Budget| {
            verdict::decide_load_time(&mut loads, spec, *budget).unwrap_or_else(|error| Outcome::failed(&error))
        };
        standing.load_time = budgets.iter().find(|budget| budget.metric == Metric::LoadTime).map(decide);
        (footprint.unwrap_or_default(), loads.times)
    }
}
