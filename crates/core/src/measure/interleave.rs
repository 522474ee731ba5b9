//! Interleaves the lanes of a model, those of its baseline, and the calibration workload. A lone
//! side does this in its worker, and for a pair the harness calls the turns.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::readings::{Batch, Iteration, LaneTimings, PartNames, Timing};
use super::scenario::{Card, Deck};
use crate::backend::Instrumentation;
use crate::quantity::Nanos;
use crate::stats::Round;
use crate::system::TimeSlices;

/// Two sides that take whole runs in turn swap places after this many iterations on average. They do so by chance, or
/// a regular stall could always fall in the untimed runs.
const ITERATIONS_IN_ONE_ORDER: usize = 4;
const BETWEEN_WORKLOADS: Duration = Duration::from_millis(20);
/// Runs shorter than this feel the caches that other work leaves behind.
pub const CACHE_SENSITIVE: Nanos = Nanos(2e6);

/// From here on a process has few runs, so each gets a layout of its own.
pub const LONG_RUN: Nanos = Nanos(50e6);

/// Each turn costs some cache. A long run has enough of them to cancel the machine's changes with fewer.
pub fn slice_for(run: Nanos) -> Nanos {
    Nanos::micros(if run < LONG_RUN { 500.0 } else { 1000.0 })
}

/// How a side of a pair gets ready for a run, having slept through the other's.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Handover {
    /// Moves to this CPU. The CPUs of a shared machine differ in speed from moment to moment.
    pub cpu: Option<usize>,
    /// Runs untimed for a moment.
    pub rewarm: bool,
    /// The inputs that the other side has too.
    pub draw: Option<u64>,
    /// `None` for a run that is not kept.
    pub card: Option<Card>,
    /// For a sliced run: moves the tensors of one that allocates this many bytes.
    pub padding: Option<u64>,
    /// `None` for a whole run.
    pub slices: Option<TimeSlices>,
}

/// What can run one side.
pub trait Runner {
    /// May return before the run has ended.
    fn start_run(&mut self, probe: Instrumentation, handover: Handover) -> Result<()>;

    fn finish_run(&mut self) -> Result<Timing>;

    fn run(&mut self, probe: Instrumentation, handover: Handover) -> Result<Timing> {
        self.start_run(probe, handover)?;
        self.finish_run()
    }

    /// `None` if it was disturbed.
    fn time_workload(&mut self) -> Result<Option<Nanos>>;

    fn part_names(&mut self) -> Result<PartNames>;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub probe: Instrumentation,
    /// The part of the iterations that it runs in.
    pub share: f64,
}

/// Who runs what in a round.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rota {
    /// At least one of them runs in every iteration.
    pub lanes: Vec<Lane>,
    pub workload: bool,
    pub handover: Handover,
    /// The length of a turn, if the sides take them within their runs.
    pub slice: Option<Nanos>,
    /// Counts a profile's rounds. It seeds the order of the lanes, and picks the side that begins.
    pub ordinal: usize,
    pub deck: Deck,
    /// The number of the first iteration, by which the deck deals.
    pub first: u64,
}

/// Picks the lanes of each block of iterations by chance, since a model that stalls on every nth call could
/// otherwise always do so in one of them.
struct Dealer<'a> {
    lanes: &'a [Lane],
    /// For each lane, what it has yet to get of the round's first `blocks`.
    owed: Vec<usize>,
    blocks: usize,
    random: fastrand::Rng,
}

impl Dealer<'_> {
    /// The first has every lane, since a deadline may allow no other.
    fn deal(&mut self, block: usize) -> Vec<Lane> {
        let mut dealt = Vec::new();
        for (lane, owed) in self.lanes.iter().zip(&mut self.owed) {
            let chance = if block < self.blocks { *owed as f64 / (self.blocks - block) as f64 } else { lane.share };
            if block == 0 || self.random.f64() < chance {
                *owed = owed.saturating_sub(1);
                dealt.push(*lane);
            }
        }
        self.random.shuffle(&mut dealt);
        dealt
    }
}

/// Says so if the error is the baseline's.
pub fn of_side<T>(side: usize, result: Result<T>) -> Result<T> {
    if side == 0 { result } else { result.context("the baseline") }
}

fn run_sliced(
    sides: &mut [&mut dyn Runner],
    leader: usize,
    probe: Instrumentation,
    handover: Handover,
    length: Nanos,
) -> Result<Vec<Timing>> {
    for side in [leader, 1 - leader] {
        let handover = Handover { slices: Some(TimeSlices { length, leads: side == leader }), ..handover };
        of_side(side, sides[side].start_run(probe, handover))?;
    }
    sides.iter_mut().enumerate().map(|(side, runner)| of_side(side, runner.finish_run())).collect()
}

/// One lane's runs of a block. For each run, the timing of each side that made it.
fn run_block(
    sides: &mut [&mut dyn Runner],
    order: &[usize],
    lane: Lane,
    slice: Option<Nanos>,
    handovers: &[Handover],
) -> Result<Vec<Vec<Timing>>> {
    if let Some(length) = slice {
        let run =
            |(run, handover): (usize, &Handover)| run_sliced(sides, order[run % 2], lane.probe, *handover, length);
        return handovers.iter().enumerate().map(run).collect();
    }
    let mut timings = vec![vec![Timing::default(); sides.len()]; handovers.len()];
    // Runs that feel the other side's are made in a row, after warming again.
    let turn = if handovers[0].rewarm { handovers.len() } else { 1 };
    for (handovers, timings) in handovers.chunks(turn).zip(timings.chunks_mut(turn)) {
        for side in order.iter().copied() {
            for (run, handover) in handovers.iter().enumerate() {
                let handover = Handover { rewarm: handover.rewarm && run == 0, ..*handover };
                timings[run][side] = of_side(side, sides[side].run(lane.probe, handover))?;
            }
        }
    }
    Ok(timings)
}

/// `sides` are the model, and then its baseline if that is to run. Every lane makes whole blocks of the deck.
pub fn interleave(
    sides: &mut [&mut dyn Runner],
    rota: &Rota,
    round: Round,
    now: &dyn Fn() -> Duration,
) -> Result<Batch> {
    let (mut deck, block) = (rota.deck.clone(), rota.deck.block());
    let blocks = round.runs.div_ceil(block);
    let owed = rota.lanes.iter().map(|lane| (lane.share * blocks as f64).round() as usize).collect();
    let random = fastrand::Rng::with_seed(rota.ordinal as u64);
    let mut dealer = Dealer { lanes: &rota.lanes, owed, blocks, random };
    let mut draws = (1..).map(|run: u64| u64::MAX - ((rota.ordinal as u64) << 32) - run);
    let mut order: Vec<usize> = (0..sides.len()).collect();
    order.rotate_left(rota.ordinal % sides.len());
    let (start, mut last_workload) = (now(), None);
    // One side has come from another CPU, with its caches cold, which a short run would show.
    if let Some(length) = rota.slice.filter(|length| *length < slice_for(LONG_RUN)) {
        run_sliced(sides, order[1], Instrumentation::Plain, Handover { draw: draws.next(), ..rota.handover }, length)?;
    }
    let mut iterations: Vec<Iteration> = Vec::new();
    while !round.is_complete(iterations.len(), now() - start) {
        let cards: Vec<Card> = (0..block).map(|run| deck.deal(rota.first + (iterations.len() + run) as u64)).collect();
        let mut timings = vec![vec![LaneTimings::default(); sides.len()]; block];
        for lane in dealer.deal(iterations.len() / block) {
            let handover = |card: &Card| Handover {
                card: Some(*card),
                draw: draws.next().filter(|_| sides.len() > 1),
                ..rota.handover
            };
            let handovers: Vec<Handover> = cards.iter().map(handover).collect();
            for (iteration, runs) in timings.iter_mut().zip(run_block(sides, &order, lane, rota.slice, &handovers)?) {
                iteration.iter_mut().zip(runs).for_each(|(lanes, timing)| lanes.set(lane.probe, timing));
            }
        }
        let (mut workload, mut needs_a_spare_run) = (None, false);
        if rota.workload && last_workload.is_none_or(|last| now() - last >= BETWEEN_WORKLOADS) {
            (workload, last_workload) = (sides[0].time_workload()?, Some(now()));
            needs_a_spare_run = timings[0][0].iter().any(|run| run.time < CACHE_SENSITIVE);
        }
        let iteration = |(run, sides): (usize, _)| Iteration {
            sides,
            sliced: rota.slice.is_some(),
            weight: cards[run].weight,
            workload: workload.filter(|_| run + 1 == block),
        };
        iterations.extend(timings.into_iter().enumerate().map(iteration));
        if rota.slice.is_some() {
            order.reverse();
        } else if sides.len() > 1 && dealer.random.usize(..ITERATIONS_IN_ONE_ORDER) < block {
            // Each side must always follow the other, or it would find its own weights in the cache.
            order.reverse();
            needs_a_spare_run = !round.is_complete(iterations.len(), now() - start);
        }
        // A generation begins with its prefill, which serves as one.
        if needs_a_spare_run && deck.steps == 1 {
            let last = order[order.len() - 1];
            of_side(last, sides[last].run(Instrumentation::Plain, rota.handover))?;
        }
    }
    Ok(Batch { names: sides.iter_mut().map(|side| side.part_names()).collect::<Result<_>>()?, iterations })
}
