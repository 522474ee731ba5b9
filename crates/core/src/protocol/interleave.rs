//! Makes the runs of one round, in an order that gives no run slot and no side an advantage.
//!
//! A round is a series of iterations. In each, some of the run slots make one run on each side. A candidate that is
//! measured alone does this inside its worker. For a comparison the controller does it, and asks the two workers for
//! one run at a time. "Pairs" in docs/internals/method.md gives the reasons for the order.

use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::input_schedule::InputTicket;
use super::per_side::{PerSide, naming_the_side};
use super::readings::{Batch, Iteration, PartNames, SlotTimings, Timing};
use super::run_order::{CACHE_SENSITIVE, LONG_RUN, RunOptions, RunOrder, RunSlot, slice_for};
use crate::backend::Instrumentation;
use crate::model::Role;
use crate::quantity::Nanos;
use crate::stats::Round;
use crate::system::TimeSlices;

/// Two sides that take whole runs in turn swap places after this many iterations on average. They do so by chance, or
/// a regular stall could always fall in the untimed runs.
const ITERATIONS_IN_ONE_ORDER: usize = 4;
/// The calibration workload runs no more often than this.
const BETWEEN_WORKLOADS: Duration = Duration::from_millis(20);

/// Makes the runs of one side. It is either the model in this process, or a worker that is asked over its channel.
pub trait Runner {
    /// Starts one run, and may return before that has ended.
    fn start_run(&mut self, instrumentation: Instrumentation, options: RunOptions) -> Result<()>;

    /// Waits for the run that was started.
    fn finish_run(&mut self) -> Result<Timing>;

    fn run(&mut self, instrumentation: Instrumentation, options: RunOptions) -> Result<Timing> {
        self.start_run(instrumentation, options)?;
        self.finish_run()
    }

    /// Times the calibration workload. The result is `None` if that run was disturbed.
    fn time_workload(&mut self) -> Result<Option<Nanos>>;

    /// Names the layers and the kinds of operator that the timings so far refer to.
    fn part_names(&mut self) -> Result<PartNames>;
}

type Runners<'a> = PerSide<&'a mut dyn Runner>;

/// Picks the slots that run in each block of iterations. It does so by chance, since a model that stalls on every nth
/// call could otherwise always do so in the same slot.
struct SlotPicker<'a> {
    slots: &'a [RunSlot],
    /// For each slot, this is the number of the planned blocks in which it has yet to run.
    blocks_owed: Vec<usize>,
    /// A round may go on past this many blocks, to fill its time.
    planned_blocks: usize,
}

impl<'a> SlotPicker<'a> {
    fn new(slots: &'a [RunSlot], planned_blocks: usize) -> Self {
        let blocks_owed = slots.iter().map(|slot| (slot.share * planned_blocks as f64).round() as usize).collect();
        Self { slots, blocks_owed, planned_blocks }
    }

    /// The first block has every slot, since a deadline may allow no other block.
    fn pick(&mut self, block: usize, random: &mut fastrand::Rng) -> Vec<RunSlot> {
        let blocks_left = self.planned_blocks.saturating_sub(block);
        let mut picked = Vec::new();
        for (slot, owed) in self.slots.iter().zip(&mut self.blocks_owed) {
            let chance = if blocks_left > 0 { *owed as f64 / blocks_left as f64 } else { slot.share };
            if block == 0 || random.f64() < chance {
                *owed = owed.saturating_sub(1);
                picked.push(*slot);
            }
        }
        random.shuffle(&mut picked);
        picked
    }
}

/// Makes one pair of runs that share a CPU, in time slices of `length`.
fn run_sliced(
    runners: &mut Runners,
    leader: Role,
    instrumentation: Instrumentation,
    options: RunOptions,
    length: Nanos,
) -> Result<PerSide<Timing>> {
    for role in runners.roles_starting_with(leader) {
        let options = RunOptions { slices: Some(TimeSlices { length, leads: role == leader }), ..options };
        naming_the_side(role, runners[role].start_run(instrumentation, options))?;
    }
    runners.as_mut().try_map(|_, runner| runner.finish_run())
}

/// Makes one whole run on each side for each of `runs`. `turns` lists the sides in the order in which they go.
fn run_whole(
    runners: &mut Runners,
    turns: &[Role],
    instrumentation: Instrumentation,
    runs: &[RunOptions],
) -> Result<Vec<PerSide<Timing>>> {
    let mut timings = vec![runners.as_ref().map(|_, _| Timing::default()); runs.len()];
    // A short run feels the caches that the other side left. Such a side warms up again, and makes its runs in a row.
    let runs_in_a_turn = if runs[0].rewarm { runs.len() } else { 1 };
    for (runs, timings) in runs.chunks(runs_in_a_turn).zip(timings.chunks_mut(runs_in_a_turn)) {
        for role in turns.iter().copied() {
            for (index, options) in runs.iter().enumerate() {
                let options = RunOptions { rewarm: options.rewarm && index == 0, ..*options };
                timings[index][role] = naming_the_side(role, runners[role].run(instrumentation, options))?;
            }
        }
    }
    Ok(timings)
}

/// The state of one round while its runs are made.
struct Interleaver<'a, 'b> {
    runners: Runners<'b>,
    order: &'a RunOrder,
    picker: SlotPicker<'a>,
    random: fastrand::Rng,
    /// The sides, in the order in which they go next.
    turns: Vec<Role>,
    /// Counts the sets of input values that the round has used.
    draws: u64,
}

impl Interleaver<'_, '_> {
    /// Numbers a new set of input values for both sides. The numbers count down from the top, so they never meet those
    /// of a side's own runs.
    fn next_draw(&mut self) -> u64 {
        self.draws += 1;
        u64::MAX - ((self.order.round_number as u64) << 32) - self.draws
    }

    /// One side has come from another CPU with its caches cold, which a short run would show. So one pair is discarded.
    fn warm_the_shared_cpu(&mut self) -> Result<()> {
        if let Some(length) = self.order.slice.filter(|length| *length < slice_for(LONG_RUN)) {
            let options = RunOptions { draw: Some(self.next_draw()), ..self.order.options };
            let follower = self.last_to_go();
            run_sliced(&mut self.runners, follower, Instrumentation::Plain, options, length)?;
        }
        Ok(())
    }

    fn last_to_go(&self) -> Role {
        *self.turns.last().expect("there is a candidate")
    }

    /// Makes one slot's runs of a block, one for each ticket.
    fn run_slot(&mut self, slot: RunSlot, tickets: &[InputTicket]) -> Result<Vec<PerSide<Timing>>> {
        let options_for = |ticket: &InputTicket| RunOptions {
            ticket: Some(*ticket),
            draw: Some(self.next_draw()).filter(|_| self.runners.is_pair()),
            ..self.order.options
        };
        let runs: Vec<RunOptions> = tickets.iter().map(options_for).collect();
        let Some(length) = self.order.slice else {
            return run_whole(&mut self.runners, &self.turns, slot.instrumentation, &runs);
        };
        let leaders = self.turns.iter().cycle();
        let run = |(options, leader): (RunOptions, &Role)| {
            run_sliced(&mut self.runners, *leader, slot.instrumentation, options, length)
        };
        runs.into_iter().zip(leaders).map(run).collect()
    }

    /// Makes the iterations of the block with this number, one for each ticket.
    fn run_block(&mut self, block: usize, tickets: &[InputTicket]) -> Result<Vec<Iteration>> {
        let empty_iteration = |ticket: &InputTicket| Iteration {
            sides: self.runners.as_ref().map(|_, _| SlotTimings::default()),
            sliced: self.order.slice.is_some(),
            weight: ticket.weight,
            workload: None,
        };
        let mut iterations: Vec<Iteration> = tickets.iter().map(empty_iteration).collect();
        for slot in self.picker.pick(block, &mut self.random) {
            for (iteration, timings) in iterations.iter_mut().zip(self.run_slot(slot, tickets)?) {
                timings.map(|role, timing| iteration.sides[role].set(slot.instrumentation, timing));
            }
        }
        Ok(iterations)
    }

    /// Chooses which side goes first in the next block. Returns whether two sides that take whole runs swapped places.
    fn choose_next_turns(&mut self, block_length: usize) -> bool {
        let is_sliced = self.order.slice.is_some();
        let swaps_whole_runs =
            !is_sliced && self.runners.is_pair() && self.random.usize(..ITERATIONS_IN_ONE_ORDER) < block_length;
        if is_sliced || swaps_whole_runs {
            self.turns.reverse();
        }
        swaps_whole_runs
    }

    /// Has the side that goes last make a run that is not kept, so that the next run finds the caches as it usually does.
    fn make_spare_run(&mut self) -> Result<()> {
        let role = self.last_to_go();
        naming_the_side(role, self.runners[role].run(Instrumentation::Plain, self.order.options)).map(drop)
    }
}

/// The iterations of a round so far, all in one buffer.
///
/// If each had allocations of its own, those would lie in the gaps between the model's tensors. malloc could then not
/// use the tensors' places again, and most runs would pay for new pages that a plain program does not need.
#[derive(Default)]
struct PackedIterations {
    bytes: Vec<u8>,
    count: usize,
}

impl PackedIterations {
    fn len(&self) -> usize {
        self.count
    }

    fn extend(&mut self, block: Vec<Iteration>) -> Result<()> {
        self.count += block.len();
        block.iter().try_for_each(|iteration| Ok(postcard::to_io(iteration, &mut self.bytes).map(drop)?))
    }

    fn unpack(self) -> Result<Vec<Iteration>> {
        let mut reader = postcard::Deserializer::from_bytes(&self.bytes);
        (0..self.count).map(|_| Ok(Iteration::deserialize(&mut reader)?)).collect()
    }
}

/// Makes the runs of one round, in whole blocks of the input schedule.
pub fn interleave(runners: Runners, order: &RunOrder, round: Round, now: &dyn Fn() -> Duration) -> Result<Batch> {
    let mut schedule = order.schedule.clone();
    let block_length = schedule.block_length();
    let mut interleaver = Interleaver {
        turns: runners.roles_starting_with(runners.first_on(order.round_number)),
        runners,
        order,
        picker: SlotPicker::new(&order.slots, round.runs.div_ceil(block_length)),
        random: fastrand::Rng::with_seed(order.round_number as u64),
        draws: 0,
    };
    let start = now();
    interleaver.warm_the_shared_cpu()?;

    let mut last_workload = None;
    let mut iterations = PackedIterations::default();
    while !round.is_complete(iterations.len(), now() - start) {
        let first = order.first + iterations.len() as u64;
        let tickets: Vec<InputTicket> = (first..).take(block_length).map(|run| schedule.ticket_for(run)).collect();
        let mut block = interleaver.run_block(iterations.len() / block_length, &tickets)?;

        let mut needs_a_spare_run = false;
        if order.workload && last_workload.is_none_or(|last| now() - last >= BETWEEN_WORKLOADS) {
            block[block_length - 1].workload = interleaver.runners.candidate.time_workload()?;
            last_workload = Some(now());
            needs_a_spare_run = block[0].sides.candidate.iter().any(|run| run.time < CACHE_SENSITIVE);
        }
        iterations.extend(block)?;

        if interleaver.choose_next_turns(block_length) {
            // Each side must always follow the other, or it would find its own weights in the cache.
            needs_a_spare_run = !round.is_complete(iterations.len(), now() - start);
        }
        // A generation begins with its prefill, which serves as a spare run.
        if needs_a_spare_run && schedule.steps == 1 {
            interleaver.make_spare_run()?;
        }
    }
    Ok(Batch { names: interleaver.runners.try_map(|_, runner| runner.part_names())?, iterations: iterations.unpack()? })
}
