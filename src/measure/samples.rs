//! All the runs of one profile, and the series that can be read from them.

use super::protocol::{Batch, Iteration, Loaded, Names, Run, WarmedUp};
use crate::model::parent_of;
use crate::profile::Subject;
use crate::stats::{Series, median};

/// Logarithms need a positive time, and a layer that does nothing can take none.
const LEAST_NANOS: f64 = 1.0;
const REFERENCES_ON_EACH_SIDE: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Model = 0,
    Baseline = 1,
}

/// What to make of disturbed runs.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    /// Leave them out.
    Clean,
    /// Charge all of their waiting to the model.
    AtMost,
    /// Charge none of it.
    AtLeast,
}

#[derive(Default)]
pub struct Process {
    pub loaded: Loaded,
    pub warmed_up: WarmedUp,
    pub names: Vec<Names>,
    pub iterations: Vec<Iteration>,
    pub throttled: f64,
}

#[derive(Default)]
pub struct Samples {
    pub processes: Vec<Process>,
}

/// One subject's time in one run, and the whole of that run.
#[derive(Clone, Copy)]
struct Part {
    time: f64,
    whole: f64,
}

impl Process {
    pub fn add(&mut self, mut batch: Batch) {
        self.names = batch.names;
        self.iterations.append(&mut batch.iterations);
        self.throttled += batch.throttled;
    }

    fn references(&self) -> Option<Vec<f64>> {
        let times: Vec<f64> = self.iterations.iter().filter_map(|iteration| iteration.reference).collect();
        (!times.is_empty()).then_some(times)
    }

    /// The calibration workload's time around each iteration. A shared core changes speed many
    /// times a second, so medians over a whole process can each come from a different speed.
    fn nearby_references(&self) -> Option<Vec<f64>> {
        let times = self.references()?;
        let between = |before: usize| {
            median(
                &times
                    [before.saturating_sub(REFERENCES_ON_EACH_SIDE)..times.len().min(before + REFERENCES_ON_EACH_SIDE)],
            )
        };
        // The workload runs at the end of its iteration.
        let stretches = self.iterations.split_inclusive(|iteration| iteration.reference.is_some());
        Some(stretches.enumerate().flat_map(|(before, stretch)| vec![between(before); stretch.len()]).collect())
    }

    /// Reads `subject` from an iteration. A part that did not run in it took no time.
    fn reader<'a>(
        &self,
        side: Side,
        subject: &'a Subject,
        view: View,
    ) -> impl Fn(&Iteration) -> Option<Part> + use<'a> {
        let column = self.names.get(side as usize).and_then(|names| match subject {
            Subject::Total => None,
            Subject::Layer(name) => names.layers.get_index_of(name),
            Subject::Op(kind) => names.kinds.get_index_of(kind),
        });
        move |iteration| {
            let runs = iteration.models.get(side as usize)?;
            let run = match subject {
                Subject::Total => &runs.plain,
                Subject::Layer(_) => runs.layers.as_ref()?,
                Subject::Op(_) => runs.operators.as_ref()?,
            };
            let (time, whole) = match subject {
                Subject::Total => (run.time, run.time),
                _ => (part_of(run, column), part_of(run, Some(0))),
            };
            let time = match view {
                View::Clean if run.disturbed => return None,
                View::AtLeast if run.disturbed => time - run.waited,
                _ => time,
            };
            Some(Part { time: time.max(LEAST_NANOS), whole: whole.max(LEAST_NANOS) })
        }
    }
}

fn part_of(run: &Run, column: Option<usize>) -> f64 {
    column.and_then(|column| run.parts.get(column)).map_or(0.0, |nanos| f64::from(*nanos))
}

impl Samples {
    pub fn iterations(&self) -> impl Iterator<Item = &Iteration> {
        self.processes.iter().flat_map(|process| &process.iterations)
    }

    pub fn plain_runs(&self) -> impl Iterator<Item = &Run> {
        self.iterations().map(|iteration| &iteration.models[0].plain)
    }

    pub fn any_disturbed(&self) -> bool {
        let mut runs = self.iterations().flat_map(|iteration| &iteration.models);
        runs.any(|runs| runs.plain.disturbed || runs.layers.iter().chain(&runs.operators).any(|run| run.disturbed))
    }

    /// The calibration workload's time: the geometric mean of each process's median.
    pub fn reference(&self) -> Option<f64> {
        let logarithms: Vec<f64> =
            self.processes.iter().filter_map(Process::references).map(|times| median(&times).ln()).collect();
        (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
    }

    fn series<Read: FnMut(&Iteration) -> Option<f64>>(&self, reader: impl Fn(&Process) -> Read) -> Series {
        let each = self
            .processes
            .iter()
            .map(|process| process.iterations.iter().filter_map(reader(process)).collect::<Vec<_>>());
        each.filter(|values| !values.is_empty()).collect()
    }

    /// With `levelled`, each run is scaled to the speed that `reference` shows for them all.
    pub fn times(&self, side: Side, subject: &Subject, view: View, levelled: bool) -> Series {
        let overall = levelled.then(|| self.reference()).flatten();
        self.series(|process| {
            let mut nearby = overall.and_then(|_| process.nearby_references()).unwrap_or_default().into_iter();
            let read = process.reader(side, subject, view);
            move |iteration: &Iteration| {
                let factor = overall.zip(nearby.next()).map_or(1.0, |(overall, nearby)| overall / nearby);
                Some(read(iteration)?.time * factor)
            }
        })
    }

    pub fn shares(&self, subject: &Subject, view: View) -> Series {
        self.series(|process| {
            let read = process.reader(Side::Model, subject, view);
            move |iteration: &Iteration| read(iteration).map(|part| part.time / part.whole)
        })
    }

    fn paired(&self, subject: &Subject, view: View, combine: impl Fn(Part, Part) -> f64 + Copy) -> Series {
        self.series(|process| {
            let [model, baseline] = [Side::Model, Side::Baseline].map(|side| process.reader(side, subject, view));
            move |iteration: &Iteration| Some(combine(model(iteration)?, baseline(iteration)?))
        })
    }

    /// The model's time over the baseline's.
    pub fn ratios(&self, subject: &Subject, view: View) -> Series {
        self.paired(subject, view, |model, baseline| model.time / baseline.time)
    }

    /// The ratio that the totals would have if only `subject` had changed.
    pub fn effects(&self, subject: &Subject, view: View) -> Series {
        self.paired(subject, view, |model, baseline| {
            (baseline.whole - baseline.time + model.time).max(LEAST_NANOS) / baseline.whole
        })
    }

    /// The model's time less the baseline's.
    pub fn differences(&self, subject: &Subject, view: View) -> Series {
        self.paired(subject, view, |model, baseline| model.time - baseline.time)
    }

    pub fn first_runs(&self) -> Series {
        self.processes.iter().filter_map(|process| Some(vec![process.loaded.first_run?])).collect()
    }

    /// For each layer that ran, its time in each probed run without its children's.
    pub fn self_times(&self, side: Side) -> indexmap::IndexMap<&str, Vec<f32>> {
        let mut all: indexmap::IndexMap<&str, Vec<f32>> = indexmap::IndexMap::new();
        let mut earlier = 0;
        for process in &self.processes {
            let Some(names) = process.names.get(side as usize).map(|names| &names.layers) else { continue };
            let runs: Vec<&Run> = process
                .iterations
                .iter()
                .filter_map(|iteration| iteration.models[side as usize].layers.as_ref())
                .collect();
            for (column, name) in names.iter().enumerate() {
                let inclusive = || runs.iter().map(|run| part_of(run, Some(column)) as f32);
                let own = all.entry(name).or_default();
                own.resize(earlier, 0.0);
                own.extend(inclusive());
                if let Some(parent) = parent_of(name).and_then(|parent| all.get_mut(parent)) {
                    parent[earlier..]
                        .iter_mut()
                        .zip(inclusive())
                        .for_each(|(time, child)| *time = (*time - child).max(0.0));
                }
            }
            earlier += runs.len();
        }
        all.values_mut().for_each(|times| times.resize(earlier, 0.0));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::super::protocol::Runs;
    use super::*;

    #[test]
    fn levelling_follows_a_core_that_changes_speed_within_a_process() {
        // Most runs fall in the fast spell, and most of the references in the slow one.
        let spell = |slowness: f64, runs: usize, runs_to_a_reference: usize| {
            (1..=runs).map(move |run| Iteration {
                models: vec![Runs { plain: Run { time: 5e6 * slowness, ..Run::default() }, ..Runs::default() }],
                reference: (run % runs_to_a_reference == 0).then_some(2e5 * slowness),
            })
        };
        let iterations = spell(1.0, 24, 3).chain(spell(1.5, 20, 2)).collect();
        let samples = Samples { processes: vec![Process { iterations, ..Process::default() }] };
        let levelled = samples.times(Side::Model, &Subject::Total, View::Clean, true).concat();
        assert!((median(&levelled) / samples.reference().unwrap() - 25.0).abs() < 1e-9);
    }
}
