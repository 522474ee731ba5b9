//! Stores all the runs of one profile, process by process, and reads series of times from them.
//!
//! The series here are of runs that the candidate made alone. `pairs` reads the runs that had a partner, and `served`
//! reads requests under load.

use indexmap::IndexMap;

use super::drive::Drive;
use super::series::Series;
use crate::backend::Instrumentation;
use crate::model::{Pairing, Role, Subject, parent_of};
use crate::profile::Allocator;
use crate::protocol::{Batch, InputSchedule, Iteration, PartNames, PerSide, Timing, WarmedUp, instrumentation_for};
use crate::quantity::{Fraction, Nanos, Ratio, Unit};
use crate::stats::paired::Basis;
use crate::stats::{DisturbedRunView, median};

/// Logarithms need a positive time, and a layer that does nothing can take none.
pub const LEAST_TIME: Nanos = Nanos(1.0);
/// A run is levelled by this many runs of the calibration workload before it, and as many after it.
const WORKLOADS_ON_EACH_SIDE: usize = 2;

/// What one worker has given, or in a comparison one pair of workers.
#[derive(Default)]
pub struct ProcessSamples {
    pub first_run: Option<Nanos>,
    pub warmed_up: PerSide<WarmedUp>,
    /// The names of the layers and kinds of operator that each side's timings refer to.
    pub names: PerSide<PartNames>,
    pub iterations: Vec<Iteration>,
    /// A CPU quota held the process back for this long.
    pub throttled: Nanos,
    /// The model was under load for this long.
    pub serving: Nanos,
    /// This many requests ended in that time.
    pub completed: usize,
    /// Whether its workers kept their freed memory for their pairs.
    pub kept_heap_for_pairs: bool,
}

/// All the runs of one profile.
#[derive(Default)]
pub struct Samples {
    pub processes: Vec<ProcessSamples>,
    /// This says which layer of the baseline each layer of the candidate is compared with.
    pub pairing: Pairing,
    /// The candidate's own runs get their inputs by this schedule, and pairs get theirs by `paired_schedule`.
    pub schedule: InputSchedule,
    pub paired_schedule: InputSchedule,
    pub allocator: Allocator,
    /// A process with this many calls is long enough to show stalls.
    pub long_process: usize,
    /// Whether the slowdown is too close to its limit for time slices to tell.
    pub needs_whole_runs: bool,
    /// This says which processes and which figure the report shows of the comparison.
    pub basis: Basis,
    pub drive: Drive,
}

/// One subject's time in one run, and the time of that whole run. If the run was disturbed, the `View` decides whether
/// its wait fell in the subject or in the rest.
#[derive(Clone, Copy)]
pub struct Part {
    pub time: Nanos,
    pub whole: Nanos,
}

impl Part {
    pub fn share(self) -> Fraction {
        Fraction((self.time / self.whole).0)
    }
}

impl ProcessSamples {
    pub fn new(first_run: Option<Nanos>, warmed_up: PerSide<WarmedUp>) -> Self {
        Self { first_run, warmed_up, ..Self::default() }
    }

    pub fn add(&mut self, mut batch: Batch) {
        // A side's names only ever grow, and a batch without the baseline has none of its.
        self.names.candidate = batch.names.candidate;
        self.names.baseline = batch.names.baseline.or(self.names.baseline.take());
        self.iterations.append(&mut batch.iterations);
    }

    /// Yields the candidate's plain runs that had no partner.
    pub fn plain_runs(&self) -> impl Iterator<Item = &Timing> {
        self.iterations
            .iter()
            .filter(|it| !it.is_paired())
            .filter_map(|iteration| iteration.sides.candidate.get(Instrumentation::Plain))
    }

    fn workloads(&self) -> Option<Vec<f64>> {
        let times: Vec<f64> = self.iterations.iter().filter_map(|iteration| Some(iteration.workload?.0)).collect();
        (!times.is_empty()).then_some(times)
    }

    /// Returns the calibration workload's time around each iteration. A shared core changes speed many times a second,
    /// so medians over a whole process can each come from a different speed.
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

    /// Returns a function that reads `subject` from an iteration. A part that did not run in it took no time.
    pub fn reader<'a>(
        &self,
        role: Role,
        subject: &'a Subject,
        view: DisturbedRunView,
    ) -> impl Fn(&Iteration) -> Option<Part> + use<'a> {
        self.slot_reader(role, subject, instrumentation_for(subject), view)
    }

    /// Does the same from the runs of a given slot. Every slot has the total.
    pub fn slot_reader<'a>(
        &self,
        role: Role,
        subject: &'a Subject,
        slot: Instrumentation,
        view: DisturbedRunView,
    ) -> impl Fn(&Iteration) -> Option<Part> + use<'a> {
        let column = self.names.get(role).and_then(|names| match subject {
            Subject::Total | Subject::Pattern(_) => None,
            Subject::Layer(name) => names.layers.get_index_of(name),
            Subject::Op(kind) => names.kinds.get_index_of(kind),
        });
        move |iteration| {
            let run = iteration.sides.get(role)?.get(slot)?;
            let (time, whole) = match subject {
                Subject::Pattern(_) => return None,
                Subject::Total => (run.time, run.time),
                _ => (column.map_or(Nanos::ZERO, |column| run.parts.get(column)), run.parts.get(0)),
            };
            let (time, rest) = match view {
                DisturbedRunView::Undisturbed if run.disturbed => return None,
                DisturbedRunView::AtLeast if run.disturbed => (time - run.waited, whole - time),
                DisturbedRunView::AtMost if run.disturbed => (time, whole - time - run.waited),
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

    /// Yields the candidate's runs in every slot, alone or in pairs.
    pub fn calls(&self) -> impl Iterator<Item = &Timing> {
        self.iterations().flat_map(|iteration| iteration.sides.candidate.iter())
    }

    pub fn any_disturbed(&self) -> bool {
        self.iterations()
            .flat_map(|iteration| iteration.sides.iter())
            .flat_map(|slots| slots.iter())
            .any(|run| run.disturbed)
    }

    /// Returns the calibration workload's time, as the geometric mean of each process's median.
    pub fn workload_time(&self) -> Option<Nanos> {
        let logarithms: Vec<f64> =
            self.processes.iter().filter_map(ProcessSamples::workloads).map(|times| median(&times).ln()).collect();
        (!logarithms.is_empty()).then(|| Nanos((logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()))
    }

    /// Builds a series from a function that reads one process's iterations.
    pub fn series<Figure: Unit, Read>(&self, reader: impl Fn(&ProcessSamples) -> Read) -> Series<Figure>
    where
        Read: FnMut(&Iteration) -> Option<Figure>,
    {
        Series::new(self.processes.iter().map(|process| process.iterations.iter().filter_map(reader(process))))
    }

    /// Returns the times of `subject` in the runs that had no partner.
    pub fn times(&self, role: Role, subject: &Subject, view: DisturbedRunView) -> Series<Nanos> {
        self.series(|process| {
            let read = process.reader(role, subject, view);
            move |iteration: &Iteration| Some(read(iteration).filter(|_| !iteration.is_paired())?.time)
        })
    }

    /// Returns the candidate's times, each corrected for the speed that the machine had at that moment. The calibration
    /// workload shows that speed.
    pub fn levelled_times(&self, subject: &Subject, view: DisturbedRunView) -> Series<Nanos> {
        let overall = self.workload_time();
        self.series(|process| {
            let mut nearby = process.nearby_workloads().unwrap_or_default().into_iter();
            let read = process.reader(Role::Candidate, subject, view);
            move |iteration: &Iteration| {
                let factor = overall.zip(nearby.next()).map_or(Ratio::SAME, |(overall, nearby)| overall / nearby);
                Some(read(iteration).filter(|_| !iteration.is_paired())?.time * factor)
            }
        })
    }

    /// Returns the fraction of each run that `subject` took.
    pub fn shares(&self, subject: &Subject, view: DisturbedRunView) -> Series<Fraction> {
        self.series(|process| {
            let read = process.reader(Role::Candidate, subject, view);
            move |iteration: &Iteration| read(iteration).filter(|_| !iteration.is_paired()).map(Part::share)
        })
    }

    pub fn first_runs(&self) -> Series<Nanos> {
        Series::new(self.processes.iter().map(|process| process.first_run))
    }

    /// Returns each layer's time without its children's, in each run of the candidate alone that timed the layers.
    pub fn self_times(&self) -> IndexMap<&str, Vec<Nanos>> {
        self_times_in(&self.processes.iter().collect::<Vec<_>>(), Role::Candidate, |iteration| !iteration.is_paired())
    }

    /// Returns the same from the runs that had the machine to themselves, if there are any.
    pub fn undisturbed_self_times(&self) -> IndexMap<&str, Vec<Nanos>> {
        let is_clean = |it: &Iteration| {
            !it.is_paired() && it.sides.candidate.get(Instrumentation::Layers).is_some_and(|run| !run.disturbed)
        };
        let processes: Vec<_> = self.processes.iter().collect();
        if self.iterations().any(is_clean) {
            self_times_in(&processes, Role::Candidate, is_clean)
        } else {
            self.self_times()
        }
    }
}

/// Returns each layer's time without its children's, in each wanted iteration. Every layer gets a time for every such
/// run.
pub fn self_times_in<'a>(
    processes: &[&'a ProcessSamples],
    role: Role,
    is_wanted: impl Fn(&Iteration) -> bool,
) -> IndexMap<&'a str, Vec<Nanos>> {
    let mut all: IndexMap<&str, Vec<Nanos>> = IndexMap::new();
    let mut earlier = 0;
    for process in processes {
        let Some(names) = process.names.get(role).map(|names| &names.layers) else { continue };
        let runs: Vec<&Timing> = process
            .iterations
            .iter()
            .filter(|iteration| is_wanted(iteration))
            .filter_map(|iteration| iteration.sides[role].get(Instrumentation::Layers))
            .collect();
        for (column, name) in names.iter().enumerate() {
            let inclusive = || runs.iter().map(|run| run.parts.get(column));
            let own = all.entry(name).or_default();
            own.resize(earlier, Nanos::ZERO);
            own.extend(inclusive());
            if let Some(parent) = parent_of(name).and_then(|parent| all.get_mut(parent)) {
                parent[earlier..]
                    .iter_mut()
                    .zip(inclusive())
                    .for_each(|(time, child)| *time = time.saturating_sub(child));
            }
        }
        earlier += runs.len();
    }
    all.values_mut().for_each(|times| times.resize(earlier, Nanos::ZERO));
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::SlotTimings;

    #[test]
    fn levelling_follows_a_core_that_changes_speed_within_a_process() {
        // Most runs fall in the fast stretch, and most of the workload's in the slow one.
        let stretch_at = |slowness: f64, runs: usize, runs_to_a_workload: usize| {
            let mut slots = SlotTimings::default();
            slots.set(Instrumentation::Plain, Timing { time: Nanos(5e6 * slowness), ..Timing::default() });
            (1..=runs).map(move |run| Iteration {
                sides: PerSide::alone(slots.clone()),
                sliced: false,
                weight: 1.0,
                workload: (run % runs_to_a_workload == 0).then_some(Nanos(2e5 * slowness)),
            })
        };
        let iterations = stretch_at(1.0, 24, 3).chain(stretch_at(1.5, 20, 2)).collect();
        let samples = Samples {
            processes: vec![ProcessSamples { iterations, ..ProcessSamples::default() }],
            ..Samples::default()
        };
        let levelled = samples.levelled_times(&Subject::Total, DisturbedRunView::Undisturbed).median().unwrap();
        assert!(((levelled / samples.workload_time().unwrap()).0 - 25.0).abs() < 1e-9);
    }
}
