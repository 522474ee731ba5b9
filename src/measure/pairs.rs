//! What can be read from the runs that had a partner.

use indexmap::IndexMap;

use super::demand::probe_for;
use super::interleave::CACHE_SENSITIVE;
use super::readings::{Iteration, WarmedUp};
use super::samples::{LEAST_TIME, Part, ProcessSamples};
use super::{Role, Samples, Series, View};
use crate::backend::Probe;
use crate::profile::Subject;
use crate::quantity::{Fraction, Nanos, Ratio, Unit};
use crate::stats::median;

/// Slicing ends once more than one in this many sliced runs has blocked or used other threads.
const SLICED_RUNS_FOR_A_STRAY: usize = 10;

impl Samples {
    /// What the baseline calls `subject`, unless it is new.
    pub(super) fn counterpart(&self, subject: &Subject) -> Option<Subject> {
        match subject {
            Subject::Layer(name) => Some(Subject::Layer(self.pairing.counterpart(name)?.to_owned())),
            _ => Some(subject.clone()),
        }
    }

    /// For each process, the model's and the baseline's mean in each block. A median of single pairs would
    /// miss a change to less than half of the inputs, or of the steps.
    fn blocks(&self, subject: &Subject, view: View) -> Vec<Vec<[Part; 2]>> {
        let Some(old) = &self.counterpart(subject) else { return Vec::new() };
        // A comparison is highest where the baseline is lowest.
        let opposite = match view {
            View::Clean | View::AsTimed => view,
            View::AtMost => View::AtLeast,
            View::AtLeast => View::AtMost,
        };
        let is_paired = |it: &&Iteration| it.sides.get(1).is_some_and(|lanes| lanes.get(probe_for(subject)).is_some());
        let of_process = |process: &ProcessSamples| {
            let [model, baseline] = [(Role::Model, subject, view), (Role::Baseline, old, opposite)]
                .map(|(role, subject, view)| process.reader(role, subject, view));
            let paired: Vec<&Iteration> = process.iterations.iter().filter(is_paired).collect();
            let means = |block: &[&Iteration]| {
                Some([Part::mean(block.iter().map(|it| model(it)))?, Part::mean(block.iter().map(|it| baseline(it)))?])
            };
            paired.chunks(self.pairs_in_a_block()).filter_map(means).collect()
        };
        self.processes.iter().map(of_process).collect()
    }

    fn paired<Figure: Unit>(&self, subject: &Subject, view: View, combine: fn(Part, Part) -> Figure) -> Series<Figure> {
        let of_process = |blocks: Vec<[Part; 2]>| blocks.into_iter().map(|[model, baseline]| combine(model, baseline));
        Series::new(self.blocks(subject, view).into_iter().map(of_process))
    }

    /// The model's time over the baseline's.
    pub fn ratios(&self, subject: &Subject, view: View) -> Series<Ratio> {
        self.paired(subject, view, |model, baseline| model.time / baseline.time)
    }

    /// The ratio that the totals would have if only `subject` had changed.
    pub fn effects(&self, subject: &Subject, view: View) -> Series<Ratio> {
        self.paired(subject, view, |model, baseline| {
            (baseline.whole - baseline.time + model.time).max(LEAST_TIME) / baseline.whole
        })
    }

    /// The model's share in the runs that were paired.
    pub fn paired_shares(&self, subject: &Subject, view: View) -> Series<Fraction> {
        self.paired(subject, view, |model, _| model.share())
    }

    /// The medians over the pairs of the baseline's time, of the model's over it, and of the model's less it.
    pub fn compare(&self, subject: &Subject) -> Option<(Nanos, Ratio, Nanos)> {
        let pairs = self.as_measured(subject);
        let median = |of: fn(&[Nanos; 2]) -> f64| median(&pairs.iter().map(of).collect::<Vec<_>>());
        let as_whole = self.whole_over_paired();
        (!pairs.is_empty()).then(|| {
            let (baseline, added) = (Nanos(median(|it| it[1].0)), Nanos(median(|it| (it[0] - it[1]).0)));
            (baseline * as_whole, Ratio(median(|it| (it[0] / it[1]).0)), added * as_whole)
        })
    }

    /// The undisturbed pairs, or all of them where none is undisturbed.
    fn as_measured(&self, subject: &Subject) -> Vec<[Nanos; 2]> {
        let pairs = |view| -> Vec<[Nanos; 2]> {
            self.blocks(subject, view).concat().into_iter().map(|pair| pair.map(|it| it.time)).collect()
        };
        Some(pairs(View::Clean)).filter(|clean| !clean.is_empty()).unwrap_or_else(|| pairs(View::AsTimed))
    }

    /// What takes a sliced time to the scale of the model's whole runs.
    pub fn whole_over_paired(&self) -> Ratio {
        let paired = self.iterations().filter(|it| it.sides.len() > 1).filter_map(|it| it.sides[0].get(Probe::Plain));
        let paired = Series::of_one_process(self.in_blocks(&paired.map(|run| run.time).collect::<Vec<_>>()))
            .median()
            .filter(|_| self.any_sliced());
        let whole = || {
            Series::of_one_process(self.in_blocks(&self.plain_runs().map(|run| run.time).collect::<Vec<_>>())).median()
        };
        // Beyond twofold, it is the model that differed between the two.
        paired.and_then(|paired| Some(Ratio((whole()? / paired).0.clamp(0.5, 2.0)))).unwrap_or(Ratio::SAME)
    }

    /// Each layer's times without its children's, in the model and in its baseline.
    pub fn paired_self_times(&self) -> [IndexMap<&str, Vec<Nanos>>; 2] {
        let is_paired =
            |iteration: &Iteration| iteration.sides.get(1).is_some_and(|it| it.get(Probe::Layers).is_some());
        let in_blocks = |(name, times): (_, Vec<Nanos>)| (name, self.in_blocks(&times));
        [Role::Model, Role::Baseline]
            .map(|role| self.self_times_in(role, is_paired).into_iter().map(in_blocks).collect())
    }

    /// The mean of each block.
    fn in_blocks(&self, times: &[Nanos]) -> Vec<Nanos> {
        let mean = |block: &[Nanos]| block.iter().copied().sum::<Nanos>() / Ratio(block.len() as f64);
        times.chunks(self.pairs_in_a_block()).map(mean).collect()
    }

    pub fn any_sliced(&self) -> bool {
        self.iterations().any(|iteration| iteration.sliced)
    }

    /// Whether both sides are long enough to slice, and their CPU clocks tell all of their time.
    pub fn suits_slices(&self) -> bool {
        let suits = |side: &WarmedUp| side.solitary && side.typical.is_some_and(|run| run >= CACHE_SENSITIVE);
        let sliced = || self.iterations().filter(|it| it.sliced).flat_map(|it| &it.sides).flat_map(|it| it.iter());
        let strays = sliced().filter(|run| !run.solitary).count();
        self.processes[0].warmed_up.iter().all(suits) && strays * SLICED_RUNS_FOR_A_STRAY <= sliced().count()
    }
}
