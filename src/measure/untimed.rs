//! Runs that are not timed. Each has a fresh worker, so that a model with state is met as it was loaded.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::{Launcher, Side, Worker};
use crate::model::Deviation;
use crate::profile::ModelSource;

fn loaded<'a>(launcher: &'a dyn Launcher, side: &Side, timeout: Duration) -> Result<Box<dyn Worker + 'a>> {
    let mut worker = launcher.start(side, timeout)?;
    worker.greet()?;
    worker.start_load(false)?;
    worker.finish_load()?;
    Ok(worker)
}

pub fn runs_once(launcher: &dyn Launcher, side: &Side, timeout: Duration) -> Result<()> {
    loaded(launcher, side, timeout)?.inspect().map(drop)
}

/// On the model's inputs, or on the baseline's if it takes no others.
pub fn deviation(launcher: &dyn Launcher, [model, baseline]: &[Side; 2], timeout: Duration) -> Result<Deviation> {
    let point =
        |side: &Side| if let ModelSource::Routine(call) = &side.model { Some(call.point.clone()) } else { None };
    ensure!(
        point(model) == point(baseline),
        "a routine makes its own inputs, so the other side must be a routine at the same point"
    );
    let of_model = |inputs| loaded(launcher, model, timeout)?.evaluate(inputs);
    let of_baseline = |inputs| loaded(launcher, baseline, timeout).and_then(|mut it| it.evaluate(inputs));
    let own = of_model(None)?;
    let (own, theirs) = match of_baseline(own.inputs) {
        Ok(theirs) => (own.outputs, theirs.outputs),
        Err(refusal) => {
            let theirs = of_baseline(None).context("the baseline")?;
            let neither = |_| refusal.context("neither side takes the other's inputs. The baseline");
            (of_model(theirs.inputs).map_err(neither)?.outputs, theirs.outputs)
        }
    };
    own.deviation_from(&theirs).map_err(|why| anyhow!(why))
}
