//! Runs that are not sampled. Each has a fresh worker, so that a model with state is met as it was loaded.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;

use super::spec::WorkerSpec;
use super::traits::{Launcher, Worker};
use crate::backend::LoadError;
use crate::model::{Arguments, Deviation, Evaluation, Sides};
use crate::profile::{Allocator, ModelSource};
use crate::protocol::{Footprint, MemoryRequest};

/// Of a mix or of files, so many are compared, spread evenly from the first to the last.
const VARIANTS_COMPARED: usize = 16;

fn started<'a>(launcher: &'a dyn Launcher, side: &WorkerSpec, timeout: Duration) -> Result<Box<dyn Worker + 'a>> {
    let mut worker = launcher.start(side, timeout)?;
    worker.greet().map(|()| worker)
}

fn loaded<'a>(launcher: &'a dyn Launcher, side: &WorkerSpec, timeout: Duration) -> Result<Box<dyn Worker + 'a>> {
    let mut worker = started(launcher, side, timeout)?;
    worker.start_load(false)?;
    worker.finish_load()?;
    Ok(worker)
}

pub fn runs_once(launcher: &dyn Launcher, side: &WorkerSpec, timeout: Duration) -> Result<()> {
    let mut worker = loaded(launcher, side, timeout)?;
    (0..side.setup.variants().len()).try_for_each(|variant| worker.inspect(variant).map(drop))
}

pub fn measure_memory(
    launcher: &dyn Launcher,
    side: &WorkerSpec,
    timeout: Duration,
    wanted: MemoryRequest,
) -> Result<Footprint, LoadError> {
    let mut as_served = side.clone();
    as_served.setup.allocator = Allocator::System;
    started(launcher, &as_served, timeout)?.measure_memory(wanted)
}

/// Some of a side's variants, each with no inputs but its own.
fn own_inputs(side: &WorkerSpec) -> Vec<(usize, Option<Arguments>)> {
    let last = side.setup.variants().len() - 1;
    (0..VARIANTS_COMPARED).map(|part| part * last / (VARIANTS_COMPARED - 1)).dedup().map(|it| (it, None)).collect()
}

/// The worst, on the model's inputs, or on the baseline's if it takes no others.
pub fn deviation(launcher: &dyn Launcher, sides: &Sides<WorkerSpec>, timeout: Duration) -> Result<Deviation> {
    let Sides { candidate: model, baseline } = sides;
    let point = |side: &WorkerSpec| match &side.model {
        ModelSource::Routine(call) => {
            Some((call.point.clone(), side.setup.variants().into_iter().map(|it| it.values).collect_vec()))
        }
        _ => None,
    };
    ensure!(
        point(model) == point(baseline),
        "a routine makes its own inputs, so the other side must be a routine at the same point"
    );
    let evaluate = |side: &WorkerSpec, runs: Vec<(usize, Option<Arguments>)>| -> Result<Vec<(usize, Evaluation)>> {
        let mut worker = loaded(launcher, side, timeout)?;
        runs.into_iter().map(|(variant, inputs)| Ok((variant, worker.evaluate(variant, inputs)?))).collect()
    };
    let lent = |runs: &mut Vec<(usize, Evaluation)>| {
        runs.iter_mut().map(|(variant, it)| (*variant, it.inputs.take())).collect()
    };
    let mut own = evaluate(model, own_inputs(model))?;
    let (own, theirs) = match evaluate(baseline, lent(&mut own)) {
        Ok(theirs) => (own, theirs),
        Err(refusal) => {
            let mut theirs = evaluate(baseline, own_inputs(baseline)).context("the baseline")?;
            let neither = |_| refusal.context("neither side takes the other's inputs. The baseline");
            (evaluate(model, lent(&mut theirs)).map_err(neither)?, theirs)
        }
    };
    let deviations = own.iter().zip(&theirs).map(|((_, own), (_, theirs))| own.outputs.deviation_from(&theirs.outputs));
    let deviations: Vec<Deviation> = deviations.try_collect().map_err(|why| anyhow!(why))?;
    Deviation::worst(deviations).context("there was no run")
}
