//! The state of one profile's measurement, from the first load to the last round.
//!
//! The files beside this one add its steps: `opening` loads the models, `preparing` replaces and warms the workers,
//! `rounds` decides what each round is to have, and `one_at_a_time` or `under_load` then has the workers make it.

use std::time::Duration;

use anyhow::{Context, Result};

use super::demand::Demands;
use super::interruption::Interruption;
use super::launch::Ready;
use super::queue::Queue;
use super::quota::Quota;
use crate::launcher::{Launcher, WorkerSpec};
use crate::profile::Settings;
use crate::protocol::PerSide;
use crate::quantity::Nanos;
use crate::samples::{Measured, ProcessSamples};
use crate::stats::{Costs, Round};
use crate::system::neighbours::CpuAccounts;

/// One profile's workers, and all that they have measured so far.
pub struct Measurement<'a> {
    pub(super) launcher: &'a dyn Launcher,
    pub(super) settings: &'a Settings,
    /// This takes a line that tells the user what is going on.
    pub(super) progress: &'a dyn Fn(&str),
    /// This takes the rounds in the way that the profile drives its model.
    pub(super) round_taker: &'static dyn RoundTaker,
    /// These say how to start each side again. A baseline that did not load is left out.
    pub(super) specs: PerSide<WorkerSpec>,
    /// The workers of the present process. There are none if the last attempt to replace them failed.
    pub(super) workers: Option<PerSide<Ready<'a>>>,
    /// For each side, this is the variant of the inputs that does most work.
    pub(super) costliest_variants: PerSide<usize>,
    /// Whether the present workers are connected to take time slices with each other.
    pub(super) can_slice: bool,
    /// Whether any absolute limit has been sampled, which takes runs of the candidate alone.
    pub(super) has_sampled_alone: bool,
    pub(super) rounds_taken: usize,
    pub(super) next_inputs: NextInputs,
    /// Under a `rate`, this is the backlog that one round leaves to the next.
    pub(super) queue: Queue,
    pub(super) costs: Costs,
    /// What the cases need to have sampled. Set this before sampling begins.
    pub demands: Demands,
    /// The moment from which `max_time` counts.
    pub began: Duration,
    pub measured: Measured,
}

/// How far each kind of run has got in the input schedule.
#[derive(Default)]
pub struct NextInputs {
    pub alone: u64,
    pub whole_pairs: u64,
    pub sliced_pairs: u64,
    pub requests: u64,
}

/// Has the workers make the runs of a round. There is one implementation for each way of driving a model.
pub trait RoundTaker {
    /// Adapts the quota that the absolute limits ask for to this way of driving.
    fn own_quota(&self, asked: Quota) -> Quota;

    /// Takes one round of the candidate alone.
    fn take_own_runs(&self, measurement: &mut Measurement, round: Round, quota: Quota) -> Result<(), Interruption>;

    /// Takes one round of pairs.
    fn take_pairs(&self, measurement: &mut Measurement, round: Round, quota: Quota) -> Result<()>;

    /// Takes a few runs of the candidate alone, where no case needs any, so that the report has times.
    fn take_runs_for_the_report(&self, measurement: &mut Measurement) -> Result<(), Interruption>;

    /// Takes the runs of `quota` and no others, for a benchmark.
    #[cfg(feature = "criterion")]
    fn take_exactly(&self, measurement: &mut Measurement, round: Round, quota: Quota) -> Result<()>;
}

impl<'a> Measurement<'a> {
    /// Ends the workers, and returns what they measured.
    pub fn end(self) -> Measured {
        self.measured
    }

    pub(super) fn workers(&mut self) -> Result<&mut PerSide<Ready<'a>>> {
        self.workers.as_mut().context("the workers have ended")
    }

    pub(super) fn present_process(&mut self) -> Result<&mut ProcessSamples> {
        self.measured.samples.processes.last_mut().context("sampling has not begun")
    }

    /// Estimates the time from one of the candidate's own runs to the next.
    pub(super) fn time_between_own_runs(&self) -> Duration {
        let samples = &self.measured.samples;
        let warmed = &samples.processes[0].warmed_up.candidate;
        let typical = warmed.typical.or(self.measured.loaded.first_run).unwrap_or_default().duration();
        samples.drive.between_arrivals.or(warmed.pace).unwrap_or(typical)
    }

    /// Does `act`, and also returns whether other processes were seen to use the CPUs meanwhile.
    pub(super) fn watching_neighbours<T>(&mut self, act: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, bool)> {
        let before = self.cpu_accounts()?;
        let result = act(self)?;
        let after = self.cpu_accounts()?;
        Ok((result, before.zip(after).is_some_and(|(before, after)| after.had_neighbours_since(&before))))
    }

    fn cpu_accounts(&mut self) -> Result<Option<CpuAccounts>> {
        let of_workers = self.workers()?.iter_mut().map(|ready| ready.worker.cpu_time()).sum::<Result<Nanos>>()?;
        Ok(self.launcher.cpu_accounts().map(|accounts| accounts.with_workers(of_workers)))
    }
}
