//! Gets a process ready to be sampled: it starts fresh workers, warms them up, and prepares their heaps.
//!
//! One process can be consistently fast or slow, so a verdict takes several. Each of them goes through these steps.

use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};

use super::launch::{FirstRun, launch};
use super::measurement::Measurement;
use super::quota::Quota;
use crate::backend::Instrumentation;
use crate::launcher::{Worker, WorkerSpec};
use crate::model::{Role, Sides};
use crate::profile::Allocator;
use crate::protocol::{LONG_RUN, LONGEST_WARM_UP, Loaded, PerSide, WarmUp, WarmUpLength};
use crate::samples::ProcessSamples;
use crate::system::heap_layout;

/// Which sides a fresh process has.
#[derive(Clone, Copy, PartialEq)]
pub enum Participants {
    CandidateAlone,
    BothSides,
}

impl Measurement<'_> {
    /// Warms the workers that `open` started, and takes the runs that watch their operators.
    pub(super) fn prepare_first_process(&mut self) -> Result<()> {
        (self.progress)("warming up");
        let start = self.launcher.now();
        // The runs that watch the operators warm that slot themselves.
        self.warm_up(&[Instrumentation::Layers])?;
        self.costs.process_start += self.launcher.now() - start;
        self.watch_operators()?;
        let printed = self.workers()?.as_ref().map(|_, ready| ready.worker.printed());
        let printed = format!("{}\n{}", printed.baseline.unwrap_or_default(), printed.candidate);
        printed.trim().clone_into(&mut self.measured.printed);
        Ok(())
    }

    /// Ends the workers, starts fresh ones, and warms the slots that `quota` has runs for.
    pub(super) fn replace_workers(&mut self, quota: Quota, who: Participants, first_run: FirstRun) -> Result<()> {
        let start = self.launcher.now();
        // The old workers end first, so that two never hold one side's memory at once.
        self.workers = None;
        let mut specs = self.specs.clone();
        if who == Participants::CandidateAlone {
            specs.baseline = None;
        }
        let process = self.measured.samples.processes.len();
        let launched = launch(self.launcher, &specs, process, self.settings.timeout, first_run);
        let workers = self.workers.insert(PerSide::alone(launched.candidate?));
        let baseline = launched.baseline.transpose().map_err(anyhow::Error::from);
        workers.baseline = baseline.context("the baseline loaded once but not again")?;
        self.warm_up(&quota.slots().collect::<Vec<_>>())?;
        self.costs.process_start = self.launcher.now() - start;
        Ok(())
    }

    /// Gives each worker a task that takes a while, and collects the answers, beginning with the side `first`. The
    /// workers do their tasks at the same time only if they cannot hold each other up.
    fn on_each_worker<Answer>(
        &mut self,
        first: Role,
        start: impl Fn(Role, &mut dyn Worker) -> Result<()>,
        finish: impl Fn(&mut dyn Worker) -> Result<Answer>,
    ) -> Result<PerSide<Answer>> {
        let are_together = self.specs.iter().all(WorkerSpec::keeps_to_one_cpu);
        let workers = self.workers()?;
        if are_together {
            workers.as_mut().try_map(|role, ready| start(role, &mut *ready.worker))?;
        }
        let answers = workers.as_mut().map_starting_with(first, |role, ready| {
            if !are_together {
                start(role, &mut *ready.worker)?;
            }
            finish(&mut *ready.worker)
        });
        answers.try_map(|_, answer| answer)
    }

    /// Warms the plain model and `slots` in each worker, and begins the samples of a new process.
    fn warm_up(&mut self, slots: &[Instrumentation]) -> Result<()> {
        let loaded = self.workers()?.as_ref().map(|_, ready| ready.loaded.clone());
        let requests = loaded.as_ref().map(|role, _| self.warm_up_request(role, &loaded, slots));
        let warmed_up = self.on_each_worker(
            loaded.first_on(self.measured.samples.processes.len()),
            |role, worker| worker.start_warm_up(requests[role].clone()),
            |worker| worker.finish_warm_up(),
        )?;
        self.measured.samples.processes.push(ProcessSamples::new(loaded.candidate.first_run, warmed_up));
        self.can_slice = loaded.is_pair() && self.measured.samples.suits_slices() && self.connect_time_slicers()?;
        Ok(())
    }

    fn warm_up_request(&self, role: Role, loaded: &PerSide<Loaded>, slots: &[Instrumentation]) -> WarmUp {
        let in_first_process = self.measured.samples.processes.first().and_then(|first| first.warmed_up.get(role));
        // Only the first process has inspected the model, and so knows all that cannot be instrumented.
        let is_possible =
            |slot: &Instrumentation| in_first_process.is_none_or(|first| first.instrumentations.contains(slot));
        WarmUp {
            instrumentations: slots.iter().copied().filter(is_possible).collect(),
            workload: self.demands.workload && role == Role::Candidate,
            length: self.settings.warmup.map_or_else(|| self.automatic_warm_up(role, loaded), WarmUpLength::Runs),
            usual: self.costliest_variants[role],
        }
    }

    /// A worker warms up until its timings settle. Where that would be most of a process's cost, as in a comparison or
    /// for a slow model, a later process takes as many runs as the first one needed.
    fn automatic_warm_up(&self, role: Role, loaded: &PerSide<Loaded>) -> WarmUpLength {
        let first = self.measured.samples.processes.first().map(|first| &first.warmed_up);
        let needed = match first {
            // Both sides make the same number of runs, so that their heaps have the same history.
            Some(first) if loaded.is_pair() => first.iter().map(|side| side.runs_needed).max(),
            Some(first) if first.candidate.typical.is_some_and(|run| run >= LONG_RUN) => {
                Some(first.candidate.runs_needed)
            }
            _ => None,
        };
        let already_made = usize::from(loaded[role].first_run.is_some());
        let longest = self.settings.max_time.map_or(LONGEST_WARM_UP, |time| LONGEST_WARM_UP.min(time / 4));
        match needed {
            Some(runs) => WarmUpLength::AsBefore(runs.saturating_sub(already_made)),
            None => WarmUpLength::UntilSettled(longest),
        }
    }

    fn watch_operators(&mut self) -> Result<()> {
        let PerSide { candidate, baseline } =
            self.on_each_worker(Role::Candidate, |_, worker| worker.start_details(), |worker| worker.finish_details())?;
        self.measured.details = Sides { candidate, baseline: baseline.unwrap_or_default() };
        Ok(())
    }

    /// Gives each worker one end of a socket, over which the two hand each other the CPU. Returns whether both can.
    fn connect_time_slicers(&mut self) -> Result<bool> {
        let ends = <[UnixStream; 2]>::from(UnixStream::pair()?);
        let mut are_connected = true;
        for (ready, end) in self.workers()?.iter_mut().zip(ends) {
            are_connected &= ready.worker.connect_time_slicer(end.into())?;
        }
        Ok(are_connected)
    }

    /// Before a process's first pair, this has its workers keep their freed memory, if the comparison is to be made in
    /// that way. `samples::page_faults` says when it is.
    pub(super) fn prepare_heaps(&mut self) -> Result<()> {
        let samples = &self.measured.samples;
        let Some(process) = samples.processes.last().filter(|process| process.paired_calls() == 0) else {
            return Ok(());
        };
        if !samples.counts_kept_heaps() && samples.allocator != Allocator::Steady {
            return Ok(());
        }
        let bytes = self.heap_room_for(process);
        let start = self.launcher.now();
        self.workers()?.iter_mut().try_for_each(|ready| ready.worker.start_keeping_heap(bytes))?;
        let mut are_kept = true;
        for ready in self.workers()?.iter_mut() {
            are_kept &= ready.worker.finish_keeping_heap()?;
        }
        self.costs.process_start += self.launcher.now() - start;
        if are_kept {
            self.present_process()?.kept_heap_for_pairs = self.measured.samples.allocator == Allocator::Auto;
        } else {
            self.measured.samples.allocator = Allocator::System;
        }
        Ok(())
    }

    /// Returns the bytes that each heap is to have ready. Both sides get the same, so their heaps have one history.
    fn heap_room_for(&self, process: &ProcessSamples) -> u64 {
        let faults = process.warmed_up.iter().filter_map(|side| side.page_faults).max().unwrap_or(0);
        let faulted_bytes = faults * rustix::param::page_size() as u64;
        let inspections = self.measured.baseline().into_iter().chain([&self.measured.inspection]);
        let in_a_run = inspections.filter_map(|side| side.peak_bytes).fold(faulted_bytes, u64::max);
        let for_tensors = if self.measured.loaded.device == "cpu" { 2 * in_a_run } else { 0 };
        for_tensors + self.measured.padding().filter(|_| self.can_slice).map_or(0, heap_layout::room_for_padding)
    }
}
