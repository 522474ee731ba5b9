//! Under a mix or in a generation, runs differ, and the shapes and counts are those of the one that does most work.
//! A time that is shown beside them must come from runs like that one.

use std::collections::HashMap;

use super::measured::Measured;
use super::series::Series;
use super::store::self_times_in;
use crate::backend::Instrumentation;
use crate::model::{Role, Subject};
use crate::protocol::{Iteration, Timing};
use crate::quantity::Nanos;
use crate::stats::DisturbedRunView;

/// The runs that did the same work as the one that was counted.
pub struct CountedRuns<'a> {
    measured: &'a Measured,
    /// For each variant of the inputs, this says whether it does the same work as the counted one.
    is_alike: Vec<bool>,
}

impl Measured {
    /// Returns the runs that are like the counted one, or `None` if every run does the same work.
    pub fn counted_runs(&self) -> Option<CountedRuns<'_>> {
        // Equal shapes mean equal work, unless the values choose a branch.
        let shapes_of =
            |variant: usize| self.loaded.first_with_same_shapes.get(variant).filter(|_| !self.inspection.may_branch);
        let is_alike = |variant: usize| {
            variant == self.counted_variant
                || (shapes_of(variant).is_some() && shapes_of(variant) == shapes_of(self.counted_variant))
        };
        let runs = CountedRuns { measured: self, is_alike: (0..self.labels.len()).map(is_alike).collect() };
        (runs.inputs_differ() || self.samples.schedule.steps > 1).then_some(runs)
    }
}

impl<'a> CountedRuns<'a> {
    fn inputs_differ(&self) -> bool {
        self.is_alike.contains(&false)
    }

    fn includes(&self, run: &Timing) -> bool {
        self.is_alike[run.input.variant] && run.input.step + 1 == self.measured.samples.schedule.steps
    }

    fn times_the_layers(&self, iteration: &Iteration) -> bool {
        !iteration.is_paired()
            && iteration.sides.candidate.get(Instrumentation::Layers).is_some_and(|run| self.includes(run))
    }

    /// Names these runs, as "length 256", "the last token", or "length 256 and the last token".
    pub fn name(&self) -> String {
        let labels = self.measured.labels[self.measured.counted_variant].iter().filter(|_| self.inputs_differ());
        let mut parts: Vec<String> = labels.map(|(variable, value)| format!("{variable} {value}")).collect();
        if self.measured.samples.schedule.steps > 1 {
            parts.push("the last token".to_owned());
        }
        parts.join(" and ")
    }

    pub fn total_times(&self) -> Series<Nanos> {
        Series::of_one_process(self.measured.shown_runs().filter(|run| self.includes(run)).map(|run| run.time))
    }

    /// Returns a layer's times, with its children's.
    pub fn layer_times(&self, layer: &Subject) -> Series<Nanos> {
        Series::cleanest(|view: DisturbedRunView| {
            self.measured.samples.series(|process| {
                let read = process.reader(Role::Candidate, layer, view);
                move |iteration: &Iteration| Some(read(iteration).filter(|_| self.times_the_layers(iteration))?.time)
            })
        })
    }

    /// Does what `Measured::self_times` does, for these runs. The result is empty if the input is so rare that no run
    /// with it timed the layers.
    pub fn self_times(&self) -> HashMap<&'a str, Nanos> {
        if self.measured.inspection.structure.capabilities.layers.why_untimed().is_some() {
            let without_queueing =
                self.total_times().median().filter(|_| !self.measured.samples.drive.times_include_queueing);
            return without_queueing.map(|total| ("", total)).into_iter().collect();
        }
        let processes: Vec<_> = self.measured.samples.processes.iter().collect();
        let times = self_times_in(&processes, Role::Candidate, |iteration| self.times_the_layers(iteration));
        times.into_iter().filter_map(|(name, times)| Some((name, Series::of_one_process(times).median()?))).collect()
    }
}
