//! Reads a comparison from the pairs of runs, in which the candidate and the baseline had the same input.
//!
//! It gives the statistics their evidence, process by process, and gives the report its figures. Pairs are slower than
//! runs alone, so paired times are scaled to those before they are shown.

use indexmap::IndexMap;
use itertools::Itertools;

use super::series::Series;
use super::store::{LEAST_TIME, Part, ProcessSamples, Samples, self_times_in};
use crate::backend::Instrumentation;
use crate::model::{Role, Sides, Subject};
use crate::protocol::{CACHE_SENSITIVE, Iteration, WarmedUp, instrumentation_for};
use crate::quantity::{Fraction, Nanos, Ratio};
use crate::stats::paired::{Figure, Pair, Process, typical_call_without_stalls};
use crate::stats::{DisturbedRunView, Statistic, median};

/// Time slices are given up once more than one in this many sliced runs has blocked or used other threads.
const SLICED_RUNS_FOR_A_STRAY: usize = 10;
/// Pairs count as they were timed while waits of unknown effect are at most this part of each side's time.
const TOLERATED_WAITS: Fraction = Fraction(0.25);
/// If paired runs and runs alone are further apart than this factor, it is the model that differed between the two.
const MOST_COST_OF_PAIRING: f64 = 2.0;

/// Makes the pair that is judged out of the candidate's part of a run and the baseline's.
type Combine = fn(Part, Part) -> Pair;

fn own_times(candidate: Part, baseline: Part) -> Pair {
    Pair { candidate: candidate.time.0, baseline: baseline.time.0 }
}

/// Makes a pair of the totals as they would be if only this part had changed.
fn effect_on_total(candidate: Part, baseline: Part) -> Pair {
    Pair { candidate: (baseline.whole - baseline.time + candidate.time).max(LEAST_TIME).0, baseline: baseline.whole.0 }
}

/// The pairs of one block, which has each input of a mix or each step of a generation, with their weights.
struct Block(Vec<(Pair, f64)>);

impl Block {
    fn mean(&self) -> Pair {
        let mean = |side: fn(&Pair) -> f64| weighted_mean(self.0.iter().map(|(pair, weight)| (side(pair), *weight)));
        Pair { candidate: mean(|it| it.candidate), baseline: mean(|it| it.baseline) }
    }

    /// Returns the weighted median of the ratios. Where the weights split evenly, it lies midway between two ratios.
    fn typical_ratio(&self) -> f64 {
        let ratios = self.0.iter().map(|(pair, weight)| (pair.candidate / pair.baseline, *weight));
        let ratios = ratios.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
        let half = 0.499_999 * ratios.iter().map(|(_, weight)| weight).sum::<f64>();
        let reaches_half = |weights: &mut dyn Iterator<Item = &(f64, f64)>| {
            let mut passed = 0.0;
            let is_past = |(_, weight): &&(f64, f64)| {
                passed += weight;
                passed >= half
            };
            weights.find_or_last(is_past).map_or(1.0, |(ratio, _)| *ratio)
        };
        (reaches_half(&mut ratios.iter()) * reaches_half(&mut ratios.iter().rev())).sqrt()
    }
}

fn weighted_mean(values: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (sum, weights) = values.fold((0.0, 0.0), |(sum, all), (value, weight)| (sum + value * weight, all + weight));
    sum / weights
}

/// The medians of some pairs.
#[derive(Clone, Copy)]
struct Level {
    baseline_time: f64,
    ratio: f64,
}

/// Returns the medians of some pairs, or `None` if there are no pairs.
fn level(pairs: impl Iterator<Item = Pair>) -> Option<Level> {
    let (times, ratios): (Vec<f64>, Vec<f64>) = pairs.map(|it| (it.baseline, it.candidate / it.baseline)).unzip();
    (!times.is_empty()).then(|| Level { baseline_time: median(&times), ratio: median(&ratios) })
}

impl ProcessSamples {
    fn is_sliced(&self) -> bool {
        self.iterations.iter().any(|iteration| iteration.sliced)
    }

    /// Counts the candidate's calls in pairs, in every slot. They follow one another with no other work of its in
    /// between.
    pub fn paired_calls(&self) -> usize {
        self.iterations.iter().filter(|it| it.is_paired()).map(|it| it.sides.candidate.iter().count()).sum()
    }
}

impl Samples {
    /// Returns what the baseline calls `subject`, unless that is new.
    pub fn counterpart(&self, subject: &Subject) -> Option<Subject> {
        match subject {
            Subject::Layer(name) => Some(Subject::Layer(self.pairing.counterpart(name)?.to_owned())),
            _ => Some(subject.clone()),
        }
    }

    /// Returns the processes whose pairs were made in the way that the comparison now needs. Until there is one, it
    /// returns any with pairs.
    pub fn compared(&self) -> Vec<&ProcessSamples> {
        let paired = || self.processes.iter().filter(|it| it.iterations.iter().any(Iteration::is_paired));
        let keeps_heap = self.counts_kept_heaps();
        let counted =
            paired().filter(|it| it.kept_heap_for_pairs == keeps_heap && !(self.needs_whole_runs && it.is_sliced()));
        let counted = counted.collect_vec();
        if counted.is_empty() { paired().collect() } else { counted }
    }

    /// Returns the processes that the figures of the comparison are shown from.
    fn shown(&self) -> Vec<&ProcessSamples> {
        self.compared().into_iter().filter(|process| process.paired_calls() >= self.basis.least_calls).collect()
    }

    /// Returns one process's blocks in `slot`. A block that has a run which the view leaves out is left out too.
    fn blocks(
        &self,
        process: &ProcessSamples,
        subject: &Subject,
        slot: Instrumentation,
        view: DisturbedRunView,
        combine: Combine,
    ) -> Vec<Block> {
        let Some(old) = &self.counterpart(subject) else { return Vec::new() };
        // A comparison is highest where the baseline is lowest.
        let opposite = match view {
            DisturbedRunView::Undisturbed | DisturbedRunView::AsTimed => view,
            DisturbedRunView::AtMost => DisturbedRunView::AtLeast,
            DisturbedRunView::AtLeast => DisturbedRunView::AtMost,
        };
        let candidate = process.slot_reader(Role::Candidate, subject, slot, view);
        let baseline = process.slot_reader(Role::Baseline, old, slot, opposite);
        let pair = |it: &&Iteration| Some((combine(candidate(it)?, baseline(it)?), it.weight));
        let paired = process.iterations.iter().filter(|it| it.has_pair_in(slot)).collect_vec();
        let block = |runs: &[&Iteration]| runs.iter().map(pair).collect::<Option<_>>().map(Block);
        paired.chunks(self.pairs_in_a_block()).filter_map(block).collect()
    }

    /// Gathers what the statistics need of each process that has pairs for `subject`.
    fn evidence(
        &self,
        processes: &[&ProcessSamples],
        subject: &Subject,
        view: DisturbedRunView,
        combine: Combine,
    ) -> Vec<Process> {
        let in_lane = |slot| processes.iter().map(move |it| self.blocks(it, subject, slot, view, combine));
        let evidence = |(blocks, process): (Vec<Block>, &&ProcessSamples)| Process {
            ratios: blocks.iter().map(Block::typical_ratio).collect(),
            pairs: blocks.iter().map(Block::mean).collect(),
            calls: process.paired_calls(),
        };
        let mut evidence = in_lane(instrumentation_for(subject)).zip(processes).map(evidence).collect_vec();
        // A stall falls in whichever slot has that call. So the total's stream has the runs of the other slots too,
        // brought to the level of the plain ones, which takes the cost of their instrumentation off.
        let plain = level(evidence.iter().flat_map(|it| &it.pairs).copied()).filter(|_| *subject == Subject::Total);
        for slot in [Instrumentation::Layers, Instrumentation::Operators].into_iter().filter(|_| plain.is_some()) {
            let means = |(blocks, process): (Vec<Block>, &Process)| {
                blocks.iter().filter(|_| !process.ratios.is_empty()).map(Block::mean).collect_vec()
            };
            let instrumented = in_lane(slot).zip(&evidence).map(means).collect_vec();
            let Some((plain, own)) = plain.zip(level(instrumented.iter().flatten().copied())) else { continue };
            let of_time = plain.baseline_time / own.baseline_time;
            let of_ratio = plain.ratio / own.ratio;
            let levelled =
                |it: Pair| Pair { candidate: it.candidate * of_time * of_ratio, baseline: it.baseline * of_time };
            evidence
                .iter_mut()
                .zip(instrumented)
                .for_each(|(process, pairs)| process.pairs.extend(pairs.into_iter().map(levelled)));
        }
        evidence.retain(|process| !process.ratios.is_empty());
        evidence
    }

    /// Returns the candidate's times of `subject` against the baseline's.
    pub fn pairs(&self, subject: &Subject, view: DisturbedRunView) -> Vec<Process> {
        self.evidence(&self.compared(), subject, view, own_times)
    }

    /// Returns the totals as they would be if only `subject` had changed.
    pub fn effects(&self, subject: &Subject, view: DisturbedRunView) -> Vec<Process> {
        self.evidence(&self.compared(), subject, view, effect_on_total)
    }

    /// Returns the fraction of the candidate's time that `subject` took in the pairs.
    pub fn paired_share(&self, subject: &Subject) -> Option<Fraction> {
        let of_whole: Combine = |candidate, _| Pair { candidate: candidate.time.0, baseline: candidate.whole.0 };
        let shares = self.evidence(&self.compared(), subject, DisturbedRunView::AsTimed, of_whole);
        Series::of_one_process(shares.iter().flat_map(|it| &it.ratios).copied().map(Fraction)).median()
    }

    /// Whether waits for a CPU were a large part of the pairs. A few fall on both sides alike, and are noise like any
    /// other. Many hide what a side gains from its threads, and then only their bounds can be trusted.
    pub fn are_pairs_crowded(&self) -> bool {
        [Role::Candidate, Role::Baseline].into_iter().any(|role| {
            let runs = || self.iterations().filter(|it| it.is_paired()).flat_map(|it| it.sides[role].iter());
            let waited: Nanos = runs().filter(|run| run.disturbed).map(|run| run.waited).sum();
            waited > runs().map(|run| run.time).sum::<Nanos>() * TOLERATED_WAITS
        })
    }

    /// Returns the pairs to show. On a crowded machine these are the undisturbed ones, if there are any.
    pub fn shown_pairs(&self, subject: &Subject) -> Vec<Process> {
        let pairs = |view| self.evidence(&self.shown(), subject, view, own_times);
        let clean = self.are_pairs_crowded().then(|| pairs(DisturbedRunView::Undisturbed));
        clean.filter(|clean| !clean.is_empty()).unwrap_or_else(|| pairs(DisturbedRunView::AsTimed))
    }

    /// Returns the median of some paired times, or their mean where the stream of calls is what is shown.
    pub fn shown_figure(&self, times: &[Nanos]) -> Option<Nanos> {
        let statistic = if self.basis.is_stream { Statistic::Mean } else { Statistic::P50 };
        Series::of_one_process(times.iter().copied()).statistic(statistic)
    }

    /// Returns the ratio of the typical call, to be shown beside a stream of calls that has stalls.
    pub fn typical_ratio(&self, subject: &Subject) -> Option<Ratio> {
        let processes = self.shown_pairs(subject);
        (!processes.is_empty()).then(|| Ratio(typical_call_without_stalls(&processes.iter().collect_vec())))
    }

    /// Returns the most calls from one regular stall to the next at which the longest process would have timed one.
    pub fn rarest_stall(&self) -> Option<usize> {
        let calls = self.compared().into_iter().map(ProcessSamples::paired_calls).max()?;
        // Whole runs have untimed ones between them: a few by chance, or most of them for a short candidate.
        let stalls_to_time_one = match (self.any_sliced(), self.is_cache_sensitive()) {
            (true, _) => 1,
            (false, false) => 2,
            (false, true) => 5,
        };
        Some(calls / stalls_to_time_one).filter(|calls| *calls > 1)
    }

    /// Returns the baseline's time, on the scale of the candidate's runs alone, and the candidate's time divided by
    /// that.
    pub fn compare(&self, subject: &Subject) -> Option<(Nanos, Ratio)> {
        let processes = self.shown_pairs(subject);
        let times = processes.iter().flat_map(|it| &it.pairs).map(|pair| Nanos(pair.candidate)).collect_vec();
        let whole = Series::cleanest(|view| self.times(Role::Candidate, subject, view)).median();
        let candidate =
            self.shown_figure(&times)? * self.scale_to(whole, &times).unwrap_or_else(|| self.whole_over_paired());
        let figure = if self.basis.is_stream { Figure::stream } else { Figure::typical };
        let ratio = figure(&processes.iter().collect_vec()).estimate;
        Some((candidate * Ratio(1.0 / ratio), Ratio(ratio)))
    }

    /// Returns the factor that takes one part's `paired` times to its median in runs alone, so that it has one time in
    /// every table. It is `None` where the two are not alike, as the median of a mix and the mean of its blocks are
    /// not.
    pub fn scale_to(&self, whole: Option<Nanos>, paired: &[Nanos]) -> Option<Ratio> {
        let scale = whole? / Series::of_one_process(paired.iter().copied()).median()?;
        let is_likely = (1.0 / MOST_COST_OF_PAIRING..=MOST_COST_OF_PAIRING).contains(&scale.0);
        (is_likely && self.pairs_in_a_block() == 1).then_some(scale)
    }

    /// Returns the factor that takes any paired time to the scale of the candidate's runs alone. It is taken input by
    /// input.
    pub fn whole_over_paired(&self) -> Ratio {
        let paired = self.shown().into_iter().flat_map(|it| &it.iterations).filter(|it| it.is_paired());
        let paired =
            paired.filter_map(|it| it.sides.candidate.get(Instrumentation::Plain)).map(|run| (run.input, run.time.0));
        let levels: IndexMap<_, _> =
            paired.into_group_map().into_iter().map(|(input, it)| (input, median(&it))).collect();
        let scales = self.plain_runs().filter_map(|run| Some(Ratio(run.time.0 / levels.get(&run.input)?)));
        let scale = Series::of_one_process(scales).median().filter(|_| self.drive.compares_run_by_run);
        scale.map_or(Ratio::SAME, |it| Ratio(it.0.clamp(1.0 / MOST_COST_OF_PAIRING, MOST_COST_OF_PAIRING)))
    }

    /// Returns each layer's time without its children's, in each block, on both sides.
    pub fn paired_self_times(&self) -> Sides<IndexMap<&str, Vec<Nanos>>> {
        let (processes, is_instrumented) = (self.shown(), |it: &Iteration| it.has_pair_in(Instrumentation::Layers));
        let runs = processes.iter().flat_map(|it| &it.iterations).filter(|it| is_instrumented(it));
        let weights = runs.map(|it| it.weight).collect_vec();
        let in_blocks = |(name, times): (_, Vec<Nanos>)| {
            let blocks = times.chunks(self.pairs_in_a_block()).zip(weights.chunks(self.pairs_in_a_block()));
            let mean = |(times, weights): (&[Nanos], &[f64])| {
                Nanos(weighted_mean(times.iter().map(|time| time.0).zip(weights.iter().copied())))
            };
            (name, blocks.map(mean).collect())
        };
        Sides { candidate: Role::Candidate, baseline: Role::Baseline }
            .map(|role| self_times_in(&processes, role, is_instrumented).into_iter().map(in_blocks).collect())
    }

    /// Whether either side's runs are so short that they feel the caches that the other side leaves behind.
    pub fn is_cache_sensitive(&self) -> bool {
        self.processes[0].warmed_up.iter().filter_map(|side| side.typical).any(|run| run < CACHE_SENSITIVE)
    }

    pub fn any_sliced(&self) -> bool {
        self.compared().into_iter().any(ProcessSamples::is_sliced)
    }

    /// Whether both sides' runs are long enough for time slices, and their CPU clocks tell all of their time.
    pub fn suits_slices(&self) -> bool {
        let suits = |side: &WarmedUp| side.solitary && side.typical.is_some_and(|run| run >= CACHE_SENSITIVE);
        let sliced =
            || self.iterations().filter(|it| it.sliced).flat_map(|it| it.sides.iter()).flat_map(|it| it.iter());
        let strays = sliced().filter(|run| !run.solitary).count();
        self.drive.compares_run_by_run
            && !self.needs_whole_runs
            && self.processes[0].warmed_up.iter().all(suits)
            && strays * SLICED_RUNS_FOR_A_STRAY <= sliced().count()
    }
}
