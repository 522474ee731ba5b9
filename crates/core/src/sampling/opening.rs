//! The first step of a measurement: it loads each side, inspects it, and chooses how the model is driven.
//!
//! Nothing is timed yet but the load and the first run. A profile that has only counts needs no later step.

use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::inspections::{Inspected, inspect};
use super::launch::{FirstRun, Ready, check_same_device, keep_found_contents, launch};
use super::measurement::{Measurement, RoundTaker};
use super::one_at_a_time::OneAtATime;
use super::under_load::UnderLoad;
use crate::backend::LoadError;
use crate::count::Counts;
use crate::launcher::{Launcher, WorkerSpec};
use crate::model::{Pairing, Role, Sides};
use crate::profile::{Allocator, Scenario, Settings, Variant};
use crate::protocol::{InputSchedule, Loaded, PerSide};
use crate::samples::{Drive, Measured, Samples};
use crate::stats::Costs;

/// This is the one place that chooses how a model is driven.
fn way_of_driving(scenario: &Scenario) -> (Drive, &'static dyn RoundTaker) {
    match scenario.load {
        None => (Drive::ONE_AT_A_TIME, &OneAtATime),
        Some(load) => (Drive::under(load), &UnderLoad),
    }
}

/// Starts the first workers, and also returns how long that took.
fn launch_first<'a>(
    launcher: &'a dyn Launcher,
    specs: &mut PerSide<WorkerSpec>,
    timeout: Duration,
    first_run: FirstRun,
) -> (PerSide<Result<Ready<'a>, LoadError>>, Duration) {
    let mut start = launcher.now();
    let mut launched = launch(launcher, specs, 0, timeout, first_run);
    // A trial run has spoilt the load time and the first run, so the workers start again with what it found.
    if keep_found_contents(specs, &launched) {
        drop(launched);
        start = launcher.now();
        launched = launch(launcher, specs, 0, timeout, first_run);
    }
    (launched, launcher.now() - start)
}

/// This reads the whole file, so it is done once for a measurement and not in each worker.
fn check_for_damage(spec: &WorkerSpec) -> Result<()> {
    let Some(path) = spec.model.file() else { return Ok(()) };
    crate::formats::pytorch::check_for_damage(path).with_context(|| format!("cannot load {}", spec.model))
}

fn inspect_baseline<'a>(
    launched: Result<Ready<'a>, LoadError>,
    candidate: &Loaded,
    specs: &PerSide<WorkerSpec>,
    settings: &Settings,
) -> Result<(Ready<'a>, Inspected)> {
    let spec = &specs[Role::Baseline];
    check_for_damage(spec)?;
    let mut ready = launched?;
    check_same_device(specs, Sides { candidate, baseline: &ready.loaded })?;
    let inspected = inspect(&mut ready, spec, settings)?;
    Ok((ready, inspected))
}

/// Makes the store for the samples, with the schedules by which the runs will get their inputs.
fn empty_samples(specs: &PerSide<WorkerSpec>, drive: Drive, pairing: Pairing) -> Samples {
    let schedule = InputSchedule::of(&specs.candidate.setup);
    let paired_schedule = match specs.baseline.as_ref().filter(|_| drive.compares_run_by_run) {
        Some(baseline) => schedule.weighted_against(&InputSchedule::of(&baseline.setup)),
        None => schedule.clone(),
    };
    // Sides that differ in this setting are each left on their own.
    let allocator = specs.iter().map(|spec| spec.setup.allocator).all_equal_value().unwrap_or(Allocator::System);
    Samples { pairing, schedule, paired_schedule, drive, allocator, ..Samples::default() }
}

impl<'a> Measurement<'a> {
    /// Loads and inspects each side. A baseline that does not run is left out, and `Measured::baseline` says why.
    pub fn open(
        launcher: &'a dyn Launcher,
        settings: &'a Settings,
        mut specs: PerSide<WorkerSpec>,
        first_run: FirstRun,
        progress: &'a dyn Fn(&str),
    ) -> Result<Self, LoadError> {
        progress("loading");
        let began = launcher.now();
        let (launched, time_to_launch) = launch_first(launcher, &mut specs, settings.timeout, first_run);

        check_for_damage(&specs.candidate)?;
        let mut workers = PerSide::alone(launched.candidate?);
        let Inspected { costliest: inspection, variant, items } =
            inspect(&mut workers.candidate, &specs.candidate, settings)?;
        let mut costliest_variants = PerSide::alone(variant);

        let mut pairing = Pairing::default();
        let baseline = launched.baseline.map(|launched| {
            let (ready, inspected) = inspect_baseline(launched, &workers.candidate.loaded, &specs, settings)
                .map_err(|error| format!("{error:#}"))?;
            workers.baseline = Some(ready);
            costliest_variants.baseline = Some(inspected.variant);
            pairing = Pairing::of(&inspection, &inspected.costliest);
            Ok(inspected.costliest)
        });
        if !workers.is_pair() {
            specs.baseline = None;
        }

        let (drive, round_taker) = way_of_driving(&specs.candidate.setup.scenario);
        let measured = Measured {
            loaded: workers.candidate.loaded.clone(),
            counts: Counts::new(&inspection, settings),
            inspection,
            baseline,
            samples: empty_samples(&specs, drive, pairing),
            items,
            labels: specs.candidate.setup.variants().iter().map(Variant::labels).collect(),
            counted_variant: variant,
            footprint: Default::default(),
            load_times: Vec::new(),
            details: Default::default(),
            printed: workers.candidate.worker.printed(),
        };
        Ok(Self {
            launcher,
            settings,
            progress,
            round_taker,
            specs,
            workers: Some(workers),
            costliest_variants,
            can_slice: false,
            has_sampled_alone: false,
            rounds_taken: 0,
            next_inputs: Default::default(),
            queue: Default::default(),
            costs: Costs { process_start: time_to_launch, ..Costs::default() },
            demands: Default::default(),
            began,
            measured,
        })
    }
}
