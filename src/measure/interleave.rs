//! Interleaves the lanes of a model, those of its baseline, and the calibration workload. A lone
//! side does this in its worker, and for a pair the harness calls the turns.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::readings::{Batch, Iteration, LaneTimings, PartNames, Timing};
use crate::backend::Probe;
use crate::quantity::Nanos;
use crate::stats::Round;

/// Two sides swap places after this many iterations.
const ITERATIONS_IN_ONE_ORDER: usize = 4;
const BETWEEN_WORKLOADS: Duration = Duration::from_millis(20);
/// Runs shorter than this feel the caches that other work leaves behind.
pub const CACHE_SENSITIVE: Nanos = Nanos(2e6);

/// How a side of a pair gets ready for each run, having slept through the other's.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Handover {
    /// Moves to this CPU. The CPUs of a shared machine differ in speed from moment to moment.
    pub cpu: Option<usize>,
    /// Runs untimed for a moment.
    pub rewarm: bool,
}

/// What can run one side.
pub trait Runner {
    fn run(&mut self, probe: Probe, handover: Handover) -> Result<Timing>;

    fn time_workload(&mut self) -> Result<Nanos>;

    fn part_names(&mut self) -> Result<PartNames>;
}

/// Who runs what in a round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rota {
    /// For each side. The baseline runs only those that the model does.
    pub probes: Vec<Vec<Probe>>,
    pub workload: bool,
    pub handover: Handover,
    /// Counts a profile's rounds. It seeds the order of the lanes, and picks the side that begins.
    pub ordinal: usize,
}

/// `sides` are the model, and then its baseline if there is one.
pub fn interleave(
    sides: &mut [&mut dyn Runner],
    rota: &Rota,
    round: Round,
    now: &dyn Fn() -> Duration,
) -> Result<Batch> {
    let run = |sides: &mut [&mut dyn Runner], side: usize, probe| {
        let timing = sides[side].run(probe, rota.handover);
        if side == 0 { timing } else { timing.context("the baseline") }
    };
    let mut random = fastrand::Rng::with_seed(rota.ordinal as u64);
    let mut probes = rota.probes[0].clone();
    let mut order: Vec<usize> = (0..sides.len()).collect();
    order.rotate_left(rota.ordinal % sides.len());
    let (start, mut last_workload) = (now(), None);
    let mut iterations: Vec<Iteration> = Vec::new();
    while iterations.is_empty() || !round.is_complete(iterations.len(), now() - start) {
        let mut iteration = Iteration { sides: vec![LaneTimings::default(); sides.len()], workload: None };
        // In a fixed order, a model that stalls on every nth call could always do so in one lane.
        random.shuffle(&mut probes);
        for probe in &probes {
            for side in order.iter().filter(|side| rota.probes[**side].contains(probe)) {
                iteration.sides[*side].set(*probe, run(sides, *side, *probe)?);
            }
        }
        let mut needs_a_spare_run = false;
        if rota.workload && last_workload.is_none_or(|last| now() - last >= BETWEEN_WORKLOADS) {
            iteration.workload = Some(sides[0].time_workload()?);
            last_workload = Some(now());
            needs_a_spare_run = iteration.sides[0].plain.time < CACHE_SENSITIVE;
        }
        iterations.push(iteration);
        // Each side must always follow the other, or it would find its own weights in the cache.
        if sides.len() > 1 && iterations.len().is_multiple_of(ITERATIONS_IN_ONE_ORDER) {
            order.reverse();
            needs_a_spare_run = true;
        }
        if needs_a_spare_run {
            run(sides, order[order.len() - 1], Probe::Plain)?;
        }
    }
    Ok(Batch { names: sides.iter_mut().map(|side| side.part_names()).collect::<Result<_>>()?, iterations })
}
