//! Decides which inputs each run gets, when a profile has a `mix`, several `files` or a `generate`.
//!
//! The choice follows from the seed and the run's number alone, so every run slot, round and side agrees on it. The
//! controller issues an [`InputTicket`] for each run, and each side reads that as an [`InputChoice`] among its own
//! inputs.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::profile::{Phase, Setup};
use crate::util::hash::hash;

/// A block has at most this many runs, since more would make a comparison slow. With these, most blocks include an
/// input that a tenth of the runs have.
const LONGEST_BLOCK: usize = 8;
/// A comparison times each combination of a mix in every block, unless there are more than these.
const MOST_WEIGHTED_INPUTS: usize = 32;

/// The seeded order in which a profile's inputs come. One pass goes through each entry once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputSchedule {
    /// Each entry is an index into the mix. A combination has as many entries as its weight, and they are in rising
    /// order.
    entries: Vec<usize>,
    /// This is empty except in a comparison. A pass then has each of these places among the entries once, with its
    /// weight.
    weighted: Vec<(f64, f64)>,
    /// The number of input files, which come in turn.
    files: usize,
    /// The number of runs in one generation, or 1 without `generate`.
    pub steps: usize,
    pub seed: u64,
    /// The number of the last pass that a ticket was issued for, and the order of its entries.
    #[serde(skip)]
    shuffled: Option<(u64, Vec<usize>)>,
}

/// Says which input a run is to have, in a form that both sides can read even if their mixes differ.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct InputTicket {
    /// The place among the entries of the mix, from 0 to 1.
    place: f64,
    /// How much its run counts beside the others of its block.
    pub weight: f64,
    /// This counts generations, or else runs, and picks the input file.
    request: u64,
    /// The step within a generation, counted from 0.
    step: usize,
}

/// The input that one side takes for a ticket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InputChoice {
    /// An index into `Setup::variants`.
    pub variant: usize,
    /// The step within a generation, counted from 0.
    pub step: usize,
}

impl Default for InputSchedule {
    fn default() -> Self {
        Self { entries: vec![0], weighted: Vec::new(), files: 1, steps: 1, seed: 0, shuffled: None }
    }
}

impl InputSchedule {
    pub fn of(setup: &Setup) -> Self {
        let scenario = &setup.scenario;
        let entries = scenario.mix.iter().enumerate().flat_map(|(index, mixed)| vec![index; mixed.weight]);
        Self {
            entries: if scenario.mix.is_empty() { vec![0] } else { entries.collect() },
            weighted: Vec::new(),
            files: setup.file_count(),
            steps: scenario.generate.filter(|it| it.phase == Phase::Decode).map_or(1, |it| it.tokens),
            seed: setup.seed,
            shuffled: None,
        }
    }

    /// Returns the schedule for a comparison with a side whose own schedule is `other`.
    ///
    /// The weights of a mix are known, so a rare input need not be waited for. Each stretch of entries on which neither
    /// side changes its input gets one run, which counts by the length of the stretch.
    pub fn weighted_against(&self, other: &Self) -> Self {
        let ends = |schedule: &Self| {
            let changes =
                (1..schedule.entries.len()).filter(|ticket| schedule.entries[ticket - 1] != schedule.entries[*ticket]);
            changes.map(|ticket| ticket as f64 / schedule.entries.len() as f64).collect_vec()
        };
        let ends = [0.0, 1.0].into_iter().chain(ends(self)).chain(ends(other)).sorted_by(f64::total_cmp).dedup();
        let weighted = ends.tuple_windows().map(|(from, to)| (from.midpoint(to), to - from)).collect_vec();
        let is_worth_it = (2..=MOST_WEIGHTED_INPUTS).contains(&weighted.len());
        Self { weighted: if is_worth_it { weighted } else { Vec::new() }, ..self.clone() }
    }

    pub fn is_weighted(&self) -> bool {
        !self.weighted.is_empty()
    }

    fn entries_in_a_pass(&self) -> usize {
        if self.is_weighted() { self.weighted.len() } else { self.entries.len() }
    }

    /// Returns the number of runs after which each input has had its share.
    #[expect(clippy::len_without_is_empty, reason = "a schedule always has an entry")]
    pub fn len(&self) -> usize {
        self.entries_in_a_pass() * self.files * self.steps
    }

    /// Returns the number of runs that a slot makes in a row. A comparison adds them up to one sample.
    pub fn block_length(&self) -> usize {
        match self.steps {
            steps if self.is_weighted() => steps * self.weighted.len(),
            1 => self.len().min(LONGEST_BLOCK),
            steps => steps,
        }
    }

    /// Lists the variant of each entry with each file.
    pub fn variants(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().flat_map(|mixed| mixed * self.files..(mixed + 1) * self.files)
    }

    /// Issues the ticket for the run with this number. Each pass has every entry once, in an order of its own.
    pub fn ticket_for(&mut self, run: u64) -> InputTicket {
        let (request, count) = (run / self.steps as u64, self.entries_in_a_pass());
        let pass = request / count as u64;
        self.shuffled.take_if(|(last, _)| *last != pass);
        let (_, order) = self.shuffled.get_or_insert_with(|| {
            let mut order: Vec<usize> = (0..count).collect();
            fastrand::Rng::with_seed(hash((self.seed, pass))).shuffle(&mut order);
            (pass, order)
        });
        let ticket = order[(request % count as u64) as usize];
        let (place, weight) = self.weighted.get(ticket).copied().unwrap_or(((ticket as f64 + 0.5) / count as f64, 1.0));
        // Under weights, a whole pass has one file, so that every input of the mix meets each file in turn.
        let request = if self.weighted.is_empty() { request } else { pass };
        InputTicket { place, weight, request, step: (run % self.steps as u64) as usize }
    }

    /// Says which of this side's inputs a ticket stands for.
    pub fn read(&self, ticket: InputTicket) -> InputChoice {
        let mixed = self.entries[(ticket.place * self.entries.len() as f64) as usize];
        InputChoice {
            variant: mixed * self.files + (ticket.request % self.files as u64) as usize,
            step: ticket.step % self.steps,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variants(issuer: &mut InputSchedule, reader: &InputSchedule, runs: u64) -> Vec<usize> {
        (0..runs).map(|run| reader.read(issuer.ticket_for(run)).variant).collect()
    }

    #[test]
    fn every_pass_is_balanced_and_its_order_follows_the_seed() {
        let schedule = |seed| InputSchedule { entries: vec![0, 0, 1, 2], seed, ..InputSchedule::default() };
        let dealt = variants(&mut schedule(0), &schedule(0), 400);
        assert!(dealt.chunks(4).all(|pass| pass.iter().copied().sorted().eq([0, 0, 1, 2])));
        assert_eq!(dealt.chunks(4).unique().count(), 12);
        assert_eq!(dealt, variants(&mut schedule(0), &schedule(7), 400));
        assert_ne!(dealt, variants(&mut schedule(1), &schedule(0), 400));
    }

    #[test]
    fn another_mix_reads_the_same_place() {
        let (mut own, other) = (
            InputSchedule { entries: vec![0, 1, 2, 3], ..InputSchedule::default() },
            InputSchedule { entries: vec![0, 1], ..InputSchedule::default() },
        );
        let halved = variants(&mut own.clone(), &own, 40).into_iter().map(|variant| variant / 2).collect_vec();
        assert_eq!(variants(&mut own, &other, 40), halved);
    }

    #[test]
    fn a_comparison_gives_each_input_one_run_and_its_weight_in_either_mix() {
        let schedule = |entries: &[usize]| InputSchedule { entries: entries.to_vec(), ..InputSchedule::default() };
        let (own, other) = (schedule(&[0, 0, 0, 1]), schedule(&[0, 1]));
        let mut weighted = own.weighted_against(&other);
        let entries = (0..weighted.block_length() as u64).map(|run| weighted.ticket_for(run));
        let read = entries
            .map(|ticket| (own.read(ticket).variant, other.read(ticket).variant, (100.0 * ticket.weight) as u32));
        assert_eq!(read.sorted().collect_vec(), [(0, 0, 50), (0, 1, 25), (1, 1, 25)]);
    }

    #[test]
    fn files_come_in_turn_and_a_generation_keeps_its_own() {
        let schedule = InputSchedule { files: 3, steps: 2, ..InputSchedule::default() };
        assert_eq!(variants(&mut schedule.clone(), &schedule, 8), [0, 0, 1, 1, 2, 2, 0, 0]);
    }
}
