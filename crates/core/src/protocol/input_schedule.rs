//! Which inputs each run gets. It follows from the run's number alone, so that slots, rounds and sides agree.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::profile::{Phase, Setup};
use crate::util::hash::hash;

/// More would make a comparison slow. With these, most blocks have an input that a tenth of the runs have.
const LONGEST_BLOCK: usize = 8;
/// A comparison times each combination of a mix in every block, unless there are more than these.
const MOST_WEIGHTED_INPUTS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputSchedule {
    /// For each ticket, its combination of the mix, in rising order.
    cards: Vec<usize>,
    /// If not empty, a pass deals each of these places among the cards once, with its weight, and not each ticket.
    weighted: Vec<(f64, f64)>,
    files: usize,
    /// The runs of one generation, or 1.
    pub steps: usize,
    pub seed: u64,
    /// The pass through the cards that was dealt last, and its order.
    #[serde(skip)]
    shuffled: Option<(u64, Vec<usize>)>,
}

/// What a run is dealt. Two sides with different mixes read it as the same place in each.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct InputTicket {
    /// Among the cards, from 0 to 1.
    place: f64,
    /// How much its run counts beside the others of its block.
    pub weight: f64,
    /// Picks its file. It counts generations, or else runs.
    request: u64,
    step: usize,
}

/// What one side makes of a ticket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InputChoice {
    /// Among `Setup::variants`.
    pub variant: usize,
    /// Within its generation, from 0.
    pub step: usize,
}

impl Default for InputSchedule {
    fn default() -> Self {
        Self { cards: vec![0], weighted: Vec::new(), files: 1, steps: 1, seed: 0, shuffled: None }
    }
}

impl InputSchedule {
    pub fn of(setup: &Setup) -> Self {
        let scenario = &setup.scenario;
        let cards = scenario.mix.iter().enumerate().flat_map(|(index, mixed)| vec![index; mixed.weight]);
        Self {
            cards: if scenario.mix.is_empty() { vec![0] } else { cards.collect() },
            weighted: Vec::new(),
            files: setup.file_count(),
            steps: scenario.generate.filter(|it| it.phase == Phase::Decode).map_or(1, |it| it.tokens),
            seed: setup.seed,
            shuffled: None,
        }
    }

    /// For a comparison with a side that reads `other`. The weights of a mix are known, so a rare input need not be
    /// waited for: each stretch of cards on which neither side changes its input gets one run, and counts by its length.
    pub fn weighted_against(&self, other: &Self) -> Self {
        let ends = |schedule: &Self| {
            let changes =
                (1..schedule.cards.len()).filter(|ticket| schedule.cards[ticket - 1] != schedule.cards[*ticket]);
            changes.map(|ticket| ticket as f64 / schedule.cards.len() as f64).collect_vec()
        };
        let ends = [0.0, 1.0].into_iter().chain(ends(self)).chain(ends(other)).sorted_by(f64::total_cmp).dedup();
        let weighted = ends.tuple_windows().map(|(from, to)| (from.midpoint(to), to - from)).collect_vec();
        let is_worth_it = (2..=MOST_WEIGHTED_INPUTS).contains(&weighted.len());
        Self { weighted: if is_worth_it { weighted } else { Vec::new() }, ..self.clone() }
    }

    pub fn is_weighted(&self) -> bool {
        !self.weighted.is_empty()
    }

    fn cards_in_a_pass(&self) -> usize {
        if self.is_weighted() { self.weighted.len() } else { self.cards.len() }
    }

    /// The runs after which each input has had its part.
    pub fn len(&self) -> usize {
        self.cards_in_a_pass() * self.files * self.steps
    }

    /// The runs that a slot makes in a row, and that a comparison adds up to one sample.
    pub fn block(&self) -> usize {
        match self.steps {
            steps if self.is_weighted() => steps * self.weighted.len(),
            1 => self.len().min(LONGEST_BLOCK),
            steps => steps,
        }
    }

    /// The variant of each ticket with each file.
    pub fn variants(&self) -> impl Iterator<Item = usize> {
        self.cards.iter().flat_map(|mixed| mixed * self.files..(mixed + 1) * self.files)
    }

    /// Each pass through the mix has every ticket once, in an order of its own.
    pub fn deal(&mut self, run: u64) -> InputTicket {
        let (request, count) = (run / self.steps as u64, self.cards_in_a_pass());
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

    pub fn read(&self, ticket: InputTicket) -> InputChoice {
        let mixed = self.cards[(ticket.place * self.cards.len() as f64) as usize];
        InputChoice {
            variant: mixed * self.files + (ticket.request % self.files as u64) as usize,
            step: ticket.step % self.steps,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variants(dealer: &mut InputSchedule, reader: &InputSchedule, runs: u64) -> Vec<usize> {
        (0..runs).map(|run| reader.read(dealer.deal(run)).variant).collect()
    }

    #[test]
    fn every_pass_is_balanced_and_its_order_follows_the_seed() {
        let schedule = |seed| InputSchedule { cards: vec![0, 0, 1, 2], seed, ..InputSchedule::default() };
        let dealt = variants(&mut schedule(0), &schedule(0), 400);
        assert!(dealt.chunks(4).all(|pass| pass.iter().copied().sorted().eq([0, 0, 1, 2])));
        assert_eq!(dealt.chunks(4).unique().count(), 12);
        assert_eq!(dealt, variants(&mut schedule(0), &schedule(7), 400));
        assert_ne!(dealt, variants(&mut schedule(1), &schedule(0), 400));
    }

    #[test]
    fn another_mix_reads_the_same_place() {
        let (mut own, other) = (
            InputSchedule { cards: vec![0, 1, 2, 3], ..InputSchedule::default() },
            InputSchedule { cards: vec![0, 1], ..InputSchedule::default() },
        );
        let halved = variants(&mut own.clone(), &own, 40).into_iter().map(|variant| variant / 2).collect_vec();
        assert_eq!(variants(&mut own, &other, 40), halved);
    }

    #[test]
    fn a_comparison_gives_each_input_one_run_and_its_weight_in_either_mix() {
        let schedule = |cards: &[usize]| InputSchedule { cards: cards.to_vec(), ..InputSchedule::default() };
        let (own, other) = (schedule(&[0, 0, 0, 1]), schedule(&[0, 1]));
        let mut weighted = own.weighted_against(&other);
        let cards = (0..weighted.block() as u64).map(|run| weighted.deal(run));
        let read =
            cards.map(|ticket| (own.read(ticket).variant, other.read(ticket).variant, (100.0 * ticket.weight) as u32));
        assert_eq!(read.sorted().collect_vec(), [(0, 0, 50), (0, 1, 25), (1, 1, 25)]);
    }

    #[test]
    fn files_come_in_turn_and_a_generation_keeps_its_own() {
        let schedule = InputSchedule { files: 3, steps: 2, ..InputSchedule::default() };
        assert_eq!(variants(&mut schedule.clone(), &schedule, 8), [0, 0, 1, 1, 2, 2, 0, 0]);
    }
}
