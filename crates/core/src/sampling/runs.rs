//! Has the workers make one batch of runs, one call at a time, and adds it to the samples.

use anyhow::Result;

use super::measurement::Measurement;
use super::quota::Quota;
use crate::protocol::{Batch, RunOptions, RunOrder, RunSlot, Runner, Threading, interleave, slice_for};
use crate::quantity::Nanos;
use crate::stats::Round;
use crate::system::cpu_placement;

/// Who makes the runs of a batch, and how two sides share the machine.
#[derive(Clone, Copy, PartialEq)]
pub enum Turns {
    /// Only the candidate runs.
    Alone,
    /// Each side finishes its run before the other starts.
    WholePairs,
    /// The two runs of a pair share one CPU, in time slices.
    SlicedPairs,
}

impl Measurement<'_> {
    /// Makes the runs of `quota`, in place of the round's own number of them, and keeps their timings.
    pub(super) fn take_runs(&mut self, round: Round, quota: Quota, turns: Turns) -> Result<()> {
        if quota.most() == 0 {
            return Ok(());
        }
        let throttled_before = self.launcher.throttled();
        let has_own_threads = self.workers()?.iter().any(|ready| ready.loaded.threading == Threading::Own);
        let batch = match has_own_threads {
            true => self.run_batch_with_own_threads(round, quota, turns)?,
            false => self.run_batch(round, quota, turns)?,
        };
        let throttled = self.launcher.throttled() - throttled_before;
        let process = self.present_process()?;
        batch.into_iter().for_each(|batch| process.add(batch));
        process.throttled += throttled;
        Ok(())
    }

    /// Users' code may start threads of its own. If those waited for a CPU while no other process wanted one, they
    /// waited for each other, which is the model's own time and no disturbance.
    fn run_batch_with_own_threads(&mut self, round: Round, quota: Quota, turns: Turns) -> Result<Option<Batch>> {
        let (mut batch, had_neighbours) = self.watching_neighbours(|this| this.run_batch(round, quota, turns))?;
        if had_neighbours {
            return Ok(batch);
        }
        for iteration in batch.iter_mut().flat_map(|batch| &mut batch.iterations) {
            let sides = iteration.sides.iter_mut().zip(self.workers()?.iter());
            let with_own_threads = sides.filter(|(_, ready)| ready.loaded.threading == Threading::Own);
            for timing in with_own_threads.flat_map(|(slots, _)| slots.iter_mut()).filter(|timing| timing.disturbed) {
                timing.disturbed = false;
                timing.waited = Nanos::ZERO;
            }
        }
        Ok(batch)
    }

    /// Returns `None` if the models support none of the slots that `quota` has runs for.
    fn run_batch(&mut self, round: Round, quota: Quota, turns: Turns) -> Result<Option<Batch>> {
        self.rounds_taken += 1;
        let quota = self.supported_part_of(quota, turns);
        if quota.most() == 0 {
            return Ok(None);
        }
        let order = self.run_order(quota, turns);
        let round = round.with_runs(quota.most());
        let launcher = self.launcher;
        let workers = self.workers()?;
        let batch = if turns == Turns::Alone {
            workers.candidate.worker.sample(&order, round)?
        } else {
            let runners = workers.as_mut().map(|_, ready| &mut *ready.worker as &mut dyn Runner);
            interleave(runners, &order, round, &|| launcher.now())?
        };
        *self.next_input(turns) += batch.iterations.len() as u64;
        Ok(Some(batch))
    }

    /// Leaves out the slots that a side which is to run does not support.
    fn supported_part_of(&self, quota: Quota, turns: Turns) -> Quota {
        let mut sides = self.measured.samples.processes[0].warmed_up.as_ref();
        if turns == Turns::Alone {
            sides.baseline = None;
        }
        let supported = quota.slots().filter(|slot| sides.iter().all(|side| side.instrumentations.contains(slot)));
        supported.map(|slot| Quota::of(slot, quota.runs(slot))).fold(Quota::default(), Quota::or)
    }

    fn next_input(&mut self, turns: Turns) -> &mut u64 {
        match turns {
            Turns::Alone => &mut self.next_inputs.alone,
            Turns::WholePairs => &mut self.next_inputs.whole_pairs,
            Turns::SlicedPairs => &mut self.next_inputs.sliced_pairs,
        }
    }

    fn run_order(&mut self, quota: Quota, turns: Turns) -> RunOrder {
        let first = *self.next_input(turns);
        let samples = &self.measured.samples;
        let slot = |instrumentation| RunSlot {
            instrumentation,
            share: quota.runs(instrumentation) as f64 / quota.most() as f64,
        };
        let keeps_heap = samples.processes.last().is_some_and(|process| samples.keeps_freed_memory(process));
        let typical_run = samples.processes[0].warmed_up.candidate.typical;
        RunOrder {
            slots: quota.slots().map(slot).collect(),
            workload: self.demands.workload && turns == Turns::Alone,
            options: RunOptions {
                cpu: cpu_placement::current_cpu().filter(|_| turns != Turns::Alone),
                rewarm: turns == Turns::WholePairs && samples.is_cache_sensitive(),
                padding: self.measured.padding().filter(|_| keeps_heap),
                ..RunOptions::default()
            },
            slice: typical_run.filter(|_| turns == Turns::SlicedPairs).map(slice_for),
            round_number: self.rounds_taken,
            schedule: if turns == Turns::Alone { &samples.schedule } else { &samples.paired_schedule }.clone(),
            first,
        }
    }
}
