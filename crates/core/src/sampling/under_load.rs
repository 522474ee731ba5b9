//! Takes the rounds of a profile that has a `load`, whose callers make requests that overlap and queue.
//!
//! A worker serves the requests and reports what happened to each. `queue` then turns that into latencies.

use std::time::Duration;

use anyhow::Result;

use super::interruption::{Interruption, Overloaded};
use super::launch::FirstRun;
use super::measurement::{Measurement, RoundTaker};
use super::preparing::Participants;
use super::queue::Queue;
use super::quota::Quota;
use super::runs::Turns;
use crate::backend::Instrumentation;
use crate::model::{Role, Sides};
use crate::protocol::{Iteration, PerSide, ServedRound, SlotTimings, Timing, Traffic, naming_the_side};
use crate::stats::Round;

/// The report's layers come from this many runs with no load, or from as many as fit `TIME_FOR_THE_LAYERS`.
const RUNS_FOR_THE_LAYERS: usize = 8;
const TIME_FOR_THE_LAYERS: Duration = Duration::from_millis(500);

pub struct UnderLoad;

impl RoundTaker for UnderLoad {
    /// Requests are never instrumented.
    fn own_quota(&self, asked: Quota) -> Quota {
        Quota::of(Instrumentation::Plain, asked.plain)
    }

    /// The first time, this also takes the runs that give the report its layers.
    fn take_own_runs(&self, measurement: &mut Measurement, round: Round, quota: Quota) -> Result<(), Interruption> {
        if measurement.measured.samples.iterations().all(Iteration::is_paired) {
            let with_no_load = Round::in_same_process(RUNS_FOR_THE_LAYERS, TIME_FOR_THE_LAYERS);
            measurement.take_runs(
                with_no_load,
                Quota::of(Instrumentation::Layers, RUNS_FOR_THE_LAYERS),
                Turns::Alone,
            )?;
        }
        let round = round.with_runs(quota.most().max(1));
        measurement.serve_alone(round)?;
        measurement.check_it_keeps_up(round)
    }

    fn take_pairs(&self, measurement: &mut Measurement, round: Round, quota: Quota) -> Result<()> {
        measurement.serve_in_turns(round.with_runs(quota.most()))
    }

    fn take_runs_for_the_report(&self, measurement: &mut Measurement) -> Result<(), Interruption> {
        let requests = measurement.measured.samples.pairs_in_a_block();
        let round = Round::in_same_process(requests, Duration::MAX);
        self.take_own_runs(measurement, round, Quota::of(Instrumentation::Plain, requests))
    }

    #[cfg(feature = "criterion")]
    fn take_exactly(&self, measurement: &mut Measurement, round: Round, _: Quota) -> Result<()> {
        measurement.serve_alone(round)
    }
}

/// Stores one request, or one pair of requests, in the same form as any plain run.
fn iteration_of(requests: PerSide<Timing>) -> Iteration {
    let sides = requests.map(|_, timing| {
        let mut slots = SlotTimings::default();
        slots.set(Instrumentation::Plain, timing);
        slots
    });
    Iteration { sides, weight: 1.0, ..Iteration::default() }
}

impl Measurement<'_> {
    fn traffic(&self, round: Round) -> Traffic {
        let samples = &self.measured.samples;
        Traffic {
            rate: samples.drive.rate(),
            schedule: samples.schedule.clone(),
            first: self.next_inputs.requests,
            round,
        }
    }

    /// Has the candidate serve one round of requests.
    fn serve_alone(&mut self, round: Round) -> Result<()> {
        let traffic = self.traffic(round);
        let has_rate = traffic.rate.is_some();
        let (served, had_neighbours) =
            self.watching_neighbours(|this| this.workers()?.candidate.worker.serve(traffic))?;
        self.next_inputs.requests += served.requests.len() as u64;
        self.rounds_taken += 1;
        let timings = self.queue.admit(&served, has_rate, had_neighbours);
        let process = self.present_process()?;
        process.iterations.extend(timings.into_iter().map(PerSide::alone).map(iteration_of));
        process.serving += served.length();
        process.completed += served.requests.len() + served.fillers;
        Ok(())
    }

    /// Has the sides take turns to serve blocks of the same requests, each with its own number of callers.
    fn serve_in_turns(&mut self, round: Round) -> Result<()> {
        let start = self.launcher.now();
        let block_length = self.measured.samples.pairs_in_a_block();
        let (blocks, had_neighbours) = self.watching_neighbours(|this| {
            let mut blocks = Vec::new();
            while !round.is_complete(blocks.len() * block_length, this.launcher.now() - start) {
                blocks.push(this.serve_one_block(block_length, this.rounds_taken + blocks.len())?);
            }
            Ok(blocks)
        })?;
        self.rounds_taken += 1;
        for block in blocks {
            let timings = block.map(|served| Queue::default().admit(&served, false, had_neighbours));
            let pairs = timings.candidate.into_iter().zip(timings.baseline);
            let iterations = pairs.map(|(candidate, baseline)| iteration_of(Sides { candidate, baseline }.into()));
            self.present_process()?.iterations.extend(iterations);
        }
        Ok(())
    }

    /// `occasion` decides which side goes first.
    fn serve_one_block(&mut self, requests: usize, occasion: usize) -> Result<Sides<ServedRound>> {
        let traffic = self.traffic(Round::in_same_process(requests, Duration::MAX));
        let workers = self.workers()?;
        let mut served = Sides::<ServedRound>::default();
        for role in workers.roles_starting_with(workers.first_on(occasion)) {
            let of_side = if role == Role::Candidate { &mut served.candidate } else { &mut served.baseline };
            *of_side = naming_the_side(role, workers[role].worker.serve(traffic.clone()))?;
        }
        self.next_inputs.requests += requests as u64;
        Ok(served)
    }

    /// Ends sampling if the candidate cannot keep up with its `rate`. Like any failure, that needs two processes, and
    /// the second is started at once.
    fn check_it_keeps_up(&mut self, round: Round) -> Result<(), Interruption> {
        if !self.measured.samples.last_process_is_overloaded() {
            return Ok(());
        }
        self.queue = Queue::default();
        self.replace_workers(Quota::of(Instrumentation::Plain, 1), Participants::CandidateAlone, FirstRun::Timed)?;
        self.serve_alone(round)?;
        let samples = &self.measured.samples;
        match samples.drive.load.zip(samples.capacity()).filter(|_| samples.last_process_is_overloaded()) {
            Some((load, capacity)) => Err(Interruption::Overloaded(Overloaded { load, capacity })),
            None => Ok(()),
        }
    }
}
