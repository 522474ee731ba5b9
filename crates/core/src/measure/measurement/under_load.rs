//! The rounds of a profile that has a `load`.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::{Measurement, Turns};
use crate::backend::Instrumentation;
use crate::measure::demand::Quota;
use crate::measure::interleave::of_side;
use crate::measure::launch::FirstRun;
use crate::measure::load::{Queue, Shift, Traffic};
use crate::measure::readings::{Iteration, LaneTimings, Timing};
use crate::profile::Load;
use crate::stats::Round;
use crate::util::display;

/// The report's layers come from so many runs of the model alone, or as many as fit this time.
const RUNS_FOR_THE_LAYERS: usize = 8;
const TIME_FOR_THE_LAYERS: Duration = Duration::from_millis(500);

/// Two processes could not keep up with the `rate`, so the queue would grow for ever.
#[derive(Clone, Copy, Debug)]
pub struct Overloaded {
    pub load: Load,
    /// The requests a second that it can serve.
    pub capacity: f64,
}

impl fmt::Display for Overloaded {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (rate, callers) =
            (display::number(self.load.rate.unwrap_or(0.0)), display::plural(self.load.concurrency, "caller"));
        write!(
            formatter,
            "cannot sustain {rate} requests a second: with {callers} it serves at most {}",
            display::number(self.capacity)
        )
    }
}

impl std::error::Error for Overloaded {}

fn iteration(sides: impl IntoIterator<Item = Timing>) -> Iteration {
    let plain = |timing| {
        let mut lanes = LaneTimings::default();
        lanes.set(Instrumentation::Plain, timing);
        lanes
    };
    Iteration { sides: sides.into_iter().map(plain).collect(), weight: 1.0, ..Iteration::default() }
}

impl Measurement<'_> {
    /// Serves the model's own requests. The first time, it also takes the runs that give the report its layers.
    pub(super) fn serve_own(&mut self, round: Round) -> Result<()> {
        if self.measured.samples.iterations().all(Iteration::is_paired) {
            let alone = Round::in_same_process(RUNS_FOR_THE_LAYERS, TIME_FOR_THE_LAYERS);
            self.keep(alone, Quota([0, RUNS_FOR_THE_LAYERS, 0]), Turns::Alone)?;
        }
        self.keep_served(round)?;
        self.check_keeps_up(round)
    }

    fn traffic(&self, round: Round) -> Traffic {
        let samples = &self.measured.samples;
        Traffic {
            rate: samples.load.and_then(|load| load.rate),
            deck: samples.deck.clone(),
            first: self.dealt[Turns::InTurn as usize],
            round,
        }
    }

    fn add(&mut self, iterations: Vec<Iteration>, own: Option<&Shift>) -> Result<()> {
        self.rounds += 1;
        let process = self.measured.samples.processes.last_mut().context("sampling has not begun")?;
        process.iterations.extend(iterations);
        process.serving += own.iter().map(|shift| shift.length()).sum();
        process.completed += own.iter().map(|shift| shift.served.len() + shift.fillers).sum::<usize>();
        Ok(())
    }

    pub(super) fn keep_served(&mut self, round: Round) -> Result<()> {
        let traffic = self.traffic(round);
        let has_rate = traffic.rate.is_some();
        let (shift, had_neighbours) = self.watching_neighbours(|this| this.workers[0].worker.serve(traffic))?;
        self.dealt[Turns::InTurn as usize] += shift.served.len() as u64;
        let timings = self.queue.admit(&shift, has_rate, had_neighbours);
        self.add(timings.into_iter().map(|timing| iteration([timing])).collect(), Some(&shift))
    }

    /// The sides take turns to serve one block of the same requests, each with its own number of callers.
    pub(super) fn keep_paired(&mut self, round: Round) -> Result<()> {
        let (start, block) = (self.launcher.now(), self.measured.samples.pairs_in_a_block());
        let (blocks, had_neighbours) = self.watching_neighbours(|this| {
            let mut blocks: Vec<[Shift; 2]> = Vec::new();
            while !round.is_complete(blocks.len() * block, this.launcher.now() - start) {
                let (traffic, mut shifts) =
                    (this.traffic(Round::in_same_process(block, Duration::MAX)), <[Shift; 2]>::default());
                let leader = (this.rounds + blocks.len()) % 2;
                for side in [leader, 1 - leader] {
                    shifts[side] = of_side(side, this.workers[side].worker.serve(traffic.clone()))?;
                }
                this.dealt[Turns::InTurn as usize] += block as u64;
                blocks.push(shifts);
            }
            Ok(blocks)
        })?;
        let timings = |shift: &Shift| Queue::default().admit(shift, false, had_neighbours);
        let pairs = blocks.iter().flat_map(|[model, baseline]| timings(model).into_iter().zip(timings(baseline)));
        self.add(pairs.map(|pair| iteration(<[Timing; 2]>::from(pair))).collect(), None)
    }

    /// An overload needs two processes, as any failure does, and is not worth a round's wait for the second.
    fn check_keeps_up(&mut self, round: Round) -> Result<()> {
        let is_behind = |this: &Self| this.measured.samples.last_process_is_overloaded();
        if !is_behind(self) {
            return Ok(());
        }
        self.queue = Queue::default();
        self.replace_workers(Quota([1, 0, 0]), 1, FirstRun::Timed)?;
        self.keep_served(round)?;
        match self.measured.samples.load.zip(self.measured.samples.capacity()) {
            Some((load, capacity)) if is_behind(self) => bail!(Overloaded { load, capacity }),
            _ => Ok(()),
        }
    }
}
