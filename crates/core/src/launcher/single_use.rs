//! The tasks that each take a fresh worker and end it: a trial run, measuring memory, and comparing two sides' outputs.
//!
//! Nothing here is sampled. A fresh worker means that a model with state is met as it was loaded.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;

use super::spec::WorkerSpec;
use super::traits::{Launcher, Worker};
use crate::backend::LoadError;
use crate::model::{Arguments, Deviation, Evaluation, Sides};
use crate::profile::{Allocator, ModelSource};
use crate::protocol::{Footprint, MemoryRequest};

/// Outputs are compared on this many variants of the inputs, spread evenly from the first to the last.
const VARIANTS_COMPARED: usize = 16;

fn greeted<'a>(mut worker: Box<dyn Worker + 'a>) -> Result<Box<dyn Worker + 'a>> {
    worker.greet().map(|()| worker)
}

fn loaded<'a>(launcher: &'a dyn Launcher, side: &WorkerSpec, timeout: Duration) -> Result<Box<dyn Worker + 'a>> {
    let mut worker = match side.runs_python() {
        true => greeted(launcher.fork(side, timeout, 0)?)?,
        false => greeted(launcher.start(side, timeout)?)?,
    };
    worker.start_load(false)?;
    worker.finish_load()?;
    Ok(worker)
}

/// Checks that a side loads, and runs on each variant of its inputs.
pub fn runs_once(launcher: &dyn Launcher, side: &WorkerSpec, timeout: Duration) -> Result<()> {
    let mut worker = loaded(launcher, side, timeout)?;
    (0..side.setup.variants().len()).try_for_each(|variant| worker.inspect(variant).map(drop))
}

/// Measures a side's load time and memory with the system's allocator, which is how a program would serve it.
pub fn measure_memory(
    launcher: &dyn Launcher,
    side: &WorkerSpec,
    timeout: Duration,
    wanted: MemoryRequest,
) -> Result<Footprint, LoadError> {
    let mut as_served = side.clone();
    as_served.setup.allocator = Allocator::System;
    greeted(launcher.start(&as_served, timeout)?)?.measure_memory(wanted)
}

/// Lists the variants that a side is evaluated on when it uses its own inputs.
fn own_inputs(side: &WorkerSpec) -> Vec<(usize, Option<Arguments>)> {
    let last = side.setup.variants().len() - 1;
    (0..VARIANTS_COMPARED).map(|part| part * last / (VARIANTS_COMPARED - 1)).dedup().map(|it| (it, None)).collect()
}

/// Returns the worst difference between the two sides' outputs. Both run on the candidate's inputs, or on the
/// baseline's if that takes no others.
pub fn deviation(launcher: &dyn Launcher, sides: &Sides<WorkerSpec>, timeout: Duration) -> Result<Deviation> {
    let Sides { candidate, baseline } = sides;
    let point = |side: &WorkerSpec| match &side.model {
        ModelSource::Routine(call) => {
            Some((call.point.clone(), side.setup.variants().into_iter().map(|it| it.values).collect_vec()))
        }
        _ => None,
    };
    ensure!(
        point(candidate) == point(baseline),
        "a routine makes its own inputs, so the other side must be a routine at the same point"
    );
    let evaluate = |side: &WorkerSpec, runs: Vec<(usize, Option<Arguments>)>| -> Result<Vec<(usize, Evaluation)>> {
        let mut worker = loaded(launcher, side, timeout)?;
        runs.into_iter().map(|(variant, inputs)| Ok((variant, worker.evaluate(variant, inputs)?))).collect()
    };
    let lent = |runs: &mut Vec<(usize, Evaluation)>| {
        runs.iter_mut().map(|(variant, it)| (*variant, it.inputs.take())).collect()
    };
    let mut own = evaluate(candidate, own_inputs(candidate))?;
    let (own, theirs) = match evaluate(baseline, lent(&mut own)) {
        Ok(theirs) => (own, theirs),
        Err(refusal) => {
            let mut theirs = evaluate(baseline, own_inputs(baseline)).context("the baseline")?;
            let neither = |_| refusal.context("neither side takes the other's inputs. The baseline");
            (evaluate(candidate, lent(&mut theirs)).map_err(neither)?, theirs)
        }
    };
    let deviations = own.iter().zip(&theirs).map(|((_, own), (_, theirs))| own.outputs.deviation_from(&theirs.outputs));
    let deviations: Vec<Deviation> = deviations.try_collect().map_err(|why| anyhow!(why))?;
    Deviation::worst(deviations).context("there was no run")
}
