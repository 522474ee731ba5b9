//! All the runs of one profile, and the series that can be read from them.

use indexmap::IndexMap;

use super::demand::probe_for;
use super::interleave::CACHE_SENSITIVE;
use super::readings::{Batch, Iteration, PartNames, Timing, WarmedUp};
use super::series::Series;
use crate::backend::Probe;
use crate::model::parent_of;
use crate::profile::Subject;
use crate::quantity::{Fraction, Nanos, Ratio, Unit};
use crate::stats::{View, median};

/// Logarithms need a positive time, and a layer that does nothing can take none.
const LEAST_TIME: Nanos = Nanos(1.0);
const WORKLOADS_ON_EACH_SIDE: usize = 2;
/// Slicing ends once more than one in this many sliced runs has blocked or used other threads.
const SLICED_RUNS_FOR_A_STRAY: usize = 10;

/// Which side of a comparison.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Model = 0,
    Baseline = 1,
}

/// What one worker gave, or one pair of workers.
#[derive(Default)]
pub struct ProcessSamples {
    pub first_run: Option<Nanos>,
    /// For each side, as `names` is.
    pub warmed_up: Vec<WarmedUp>,
    pub names: Vec<PartNames>,
    pub iterations: Vec<Iteration>,
    pub throttled: Nanos,
}

#[derive(Default)]
pub struct Samples {
    pub processes: Vec<ProcessSamples>,
}

/// One subject's time in one run, and the whole of that run. Where that was disturbed, the view
/// decides whether its wait fell in the subject or in the rest.
#[derive(Clone, Copy)]
struct Part {
    time: Nanos,
    whole: Nanos,
}

impl Part {
    fn share(self) -> Fraction {
        Fraction((self.time / self.whole).0)
    }
}

impl ProcessSamples {
    pub fn new(first_run: Option<Nanos>, warmed_up: Vec<WarmedUp>) -> Self {
        Self { first_run, warmed_up, ..Self::default() }
    }

    pub fn add(&mut self, mut batch: Batch) {
        // A side's names only ever grow, and a batch without the baseline has none of its.
        self.names.splice(..batch.names.len().min(self.names.len()), batch.names);
        self.iterations.append(&mut batch.iterations);
    }

    /// The model's, and only whole ones.
    pub fn plain_runs(&self) -> impl Iterator<Item = &Timing> {
        self.iterations.iter().filter(|it| !it.sliced).filter_map(|iteration| iteration.sides[0].get(Probe::Plain))
    }

    fn workloads(&self) -> Option<Vec<f64>> {
        let times: Vec<f64> = self.iterations.iter().filter_map(|iteration| Some(iteration.workload?.0)).collect();
        (!times.is_empty()).then_some(times)
    }

    /// The calibration workload's time around each iteration. A shared core changes speed many
    /// times a second, so medians over a whole process can each come from a different speed.
    fn nearby_workloads(&self) -> Option<Vec<Nanos>> {
        let times = self.workloads()?;
        let between = |before: usize| {
            let around =
                before.saturating_sub(WORKLOADS_ON_EACH_SIDE)..times.len().min(before + WORKLOADS_ON_EACH_SIDE);
            Nanos(median(&times[around]))
        };
        // The workload runs at the end of its iteration.
        let stretches = self.iterations.split_inclusive(|iteration| iteration.workload.is_some());
        Some(stretches.enumerate().flat_map(|(before, stretch)| vec![between(before); stretch.len()]).collect())
    }

    /// Reads `subject` from an iteration. A part that did not run in it took no time.
    fn reader<'a>(
        &self,
        role: Role,
        subject: &'a Subject,
        view: View,
    ) -> impl Fn(&Iteration) -> Option<Part> + use<'a> {
        let column = self.names.get(role as usize).and_then(|names| match subject {
            Subject::Total | Subject::Pattern(_) => None,
            Subject::Layer(name) => names.layers.get_index_of(name),
            Subject::Op(kind) => names.kinds.get_index_of(kind),
        });
        move |iteration| {
            let run = iteration.sides.get(role as usize)?.get(probe_for(subject))?;
            let (time, whole) = match subject {
                Subject::Pattern(_) => return None,
                Subject::Total => (run.time, run.time),
                _ => (column.map_or(Nanos::ZERO, |column| run.parts.get(column)), run.parts.get(0)),
            };
            let (time, rest) = match view {
                View::Clean if run.disturbed => return None,
                View::AtLeast if run.disturbed => (time - run.waited, whole - time),
                View::AtMost if run.disturbed => (time, whole - time - run.waited),
                _ => (time, whole - time),
            };
            Some(Part { time: time.max(LEAST_TIME), whole: time.max(LEAST_TIME) + rest.max(Nanos::ZERO) })
        }
    }
}

impl Samples {
    pub fn iterations(&self) -> impl Iterator<Item = &Iteration> {
        self.processes.iter().flat_map(|process| &process.iterations)
    }

    pub fn plain_runs(&self) -> impl Iterator<Item = &Timing> {
        self.processes.iter().flat_map(ProcessSamples::plain_runs)
    }

    /// The model's runs in every lane, whole or sliced.
    pub fn calls(&self) -> impl Iterator<Item = &Timing> {
        self.iterations().flat_map(|iteration| iteration.sides[0].iter())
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

    pub fn any_disturbed(&self) -> bool {
        self.iterations().flat_map(|iteration| &iteration.sides).flat_map(|lanes| lanes.iter()).any(|run| run.disturbed)
    }

    /// The geometric mean of each process's median.
    pub fn workload_time(&self) -> Option<Nanos> {
        let logarithms: Vec<f64> =
            self.processes.iter().filter_map(ProcessSamples::workloads).map(|times| median(&times).ln()).collect();
        (!logarithms.is_empty()).then(|| Nanos((logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()))
    }

    fn series<Figure: Unit, Read>(&self, reader: impl Fn(&ProcessSamples) -> Read) -> Series<Figure>
    where
        Read: FnMut(&Iteration) -> Option<Figure>,
    {
        Series::new(self.processes.iter().map(|process| process.iterations.iter().filter_map(reader(process))))
    }

    /// Of whole runs only, as are all the series but those of pairs.
    pub fn times(&self, role: Role, subject: &Subject, view: View) -> Series<Nanos> {
        self.series(|process| {
            let read = process.reader(role, subject, view);
            move |iteration: &Iteration| Some(read(iteration).filter(|_| !iteration.sliced)?.time)
        })
    }

    /// The model's times, each scaled to the speed that the calibration workload shows for them all.
    pub fn levelled_times(&self, subject: &Subject, view: View) -> Series<Nanos> {
        let overall = self.workload_time();
        self.series(|process| {
            let mut nearby = process.nearby_workloads().unwrap_or_default().into_iter();
            let read = process.reader(Role::Model, subject, view);
            move |iteration: &Iteration| {
                let factor = overall.zip(nearby.next()).map_or(Ratio::SAME, |(overall, nearby)| overall / nearby);
                Some(read(iteration).filter(|_| !iteration.sliced)?.time * factor)
            }
        })
    }

    pub fn shares(&self, subject: &Subject, view: View) -> Series<Fraction> {
        self.series(|process| {
            let read = process.reader(Role::Model, subject, view);
            move |iteration: &Iteration| read(iteration).filter(|_| !iteration.sliced).map(Part::share)
        })
    }

    fn paired<Figure: Unit>(&self, subject: &Subject, view: View, combine: fn(Part, Part) -> Figure) -> Series<Figure> {
        self.series(|process| {
            // A comparison is highest where the baseline is lowest.
            let opposite = match view {
                View::Clean => View::Clean,
                View::AtMost => View::AtLeast,
                View::AtLeast => View::AtMost,
            };
            let [model, baseline] = [(Role::Model, view), (Role::Baseline, opposite)]
                .map(|(role, view)| process.reader(role, subject, view));
            move |iteration: &Iteration| Some(combine(model(iteration)?, baseline(iteration)?))
        })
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
            let of_process = |process: &ProcessSamples| {
                let [model, baseline] = [Role::Model, Role::Baseline].map(|role| process.reader(role, subject, view));
                process
                    .iterations
                    .iter()
                    .filter_map(|it| Some([model(it)?.time, baseline(it)?.time]))
                    .collect::<Vec<_>>()
            };
            self.processes.iter().flat_map(of_process).collect()
        };
        Some(pairs(View::Clean)).filter(|clean| !clean.is_empty()).unwrap_or_else(|| pairs(View::AtMost))
    }

    /// What takes a sliced time to the scale of the model's whole runs.
    pub fn whole_over_paired(&self) -> Ratio {
        let paired = self.iterations().filter(|it| it.sides.len() > 1).filter_map(|it| it.sides[0].get(Probe::Plain));
        let paired = Series::of_one_process(paired.map(|run| run.time)).median().filter(|_| self.any_sliced());
        let whole = || Series::of_one_process(self.plain_runs().map(|run| run.time)).median();
        // Beyond twofold, it is the model that differed between the two.
        paired.and_then(|paired| Some(Ratio((whole()? / paired).0.clamp(0.5, 2.0)))).unwrap_or(Ratio::SAME)
    }

    pub fn first_runs(&self) -> Series<Nanos> {
        Series::new(self.processes.iter().map(|process| process.first_run))
    }

    /// For each of the model's layers that ran, its time in each whole probed run without its children's.
    pub fn self_times(&self) -> IndexMap<&str, Vec<Nanos>> {
        self.self_times_in(Role::Model, |iteration| !iteration.sliced)
    }

    /// The same for the model and for its baseline, in the runs that were paired.
    pub fn paired_self_times(&self) -> [IndexMap<&str, Vec<Nanos>>; 2] {
        let is_paired =
            |iteration: &Iteration| iteration.sides.get(1).is_some_and(|it| it.get(Probe::Layers).is_some());
        [Role::Model, Role::Baseline].map(|role| self.self_times_in(role, is_paired))
    }

    fn self_times_in(&self, role: Role, is_wanted: fn(&Iteration) -> bool) -> IndexMap<&str, Vec<Nanos>> {
        let mut all: IndexMap<&str, Vec<Nanos>> = IndexMap::new();
        let mut earlier = 0;
        for process in &self.processes {
            let Some(names) = process.names.get(role as usize).map(|names| &names.layers) else { continue };
            let runs: Vec<&Timing> = process
                .iterations
                .iter()
                .filter(|iteration| is_wanted(iteration))
                .filter_map(|iteration| iteration.sides[role as usize].get(Probe::Layers))
                .collect();
            for (column, name) in names.iter().enumerate() {
                let inclusive = || runs.iter().map(|run| run.parts.get(column));
                let own = all.entry(name).or_default();
                own.resize(earlier, Nanos::ZERO);
                own.extend(inclusive());
                if let Some(parent) = parent_of(name).and_then(|parent| all.get_mut(parent)) {
                    parent[earlier..].iter_mut().zip(inclusive()).for_each(|(time, child)| *time = time.less(child));
                }
            }
            earlier += runs.len();
        }
        all.values_mut().for_each(|times| times.resize(earlier, Nanos::ZERO));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::super::readings::LaneTimings;
    use super::*;

    #[test]
    fn levelling_follows_a_core_that_changes_speed_within_a_process() {
        // Most runs fall in the fast spell, and most of the workload's in the slow one.
        let spell = |slowness: f64, runs: usize, runs_to_a_workload: usize| {
            let mut lanes = LaneTimings::default();
            lanes.set(Probe::Plain, Timing { time: Nanos(5e6 * slowness), ..Timing::default() });
            (1..=runs).map(move |run| Iteration {
                sides: vec![lanes.clone()],
                sliced: false,
                workload: (run % runs_to_a_workload == 0).then_some(Nanos(2e5 * slowness)),
            })
        };
        let iterations = spell(1.0, 24, 3).chain(spell(1.5, 20, 2)).collect();
        let samples = Samples { processes: vec![ProcessSamples { iterations, ..ProcessSamples::default() }] };
        let levelled = samples.levelled_times(&Subject::Total, View::Clean).median().unwrap();
        assert!(((levelled / samples.workload_time().unwrap()).0 - 25.0).abs() < 1e-9);
    }
}
