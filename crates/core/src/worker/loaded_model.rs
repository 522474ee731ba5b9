//! The model that a worker has loaded, with its inputs and its timer.
//!
//! This is what answers the controller's requests for runs. It sets each run's input, times the run, and sums an
//! instrumented run's segments by layer or by kind of operator.

use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use rustix::process::Pid;

use super::caller_pool::CallerPool;
use super::inputs::{InputDriver, UntimedRunner};
use super::timer::Timer;
use crate::backend::{Activity, Instrumentation, Model, Segment, Work};
use crate::model::{Inspection, TimeSplit};
use crate::profile::{Load, Setup};
use crate::protocol::{Details, InputChoice, PartNames, RunOptions, Runner, ServedRound, Threading, Timing, Traffic};
use crate::quantity::{Fraction, Nanos};
use crate::system::thread_accounts::ThreadAccounts;
use crate::system::{TimeSlicer, TimeSlices, cpu_placement, heap_layout};

/// A short model that has slept through the other side's run first runs untimed for about this long.
const REWARM_TIME: Duration = Duration::from_micros(300);
const MOST_REWARMING_RUNS: f64 = 30.0;
/// The runs that time each operator end after this long, within the numbers that `detail_runs` allows.
const DETAIL_TIME: Duration = Duration::from_millis(60);
const MOST_DETAIL_RUNS: usize = 15;
/// The median of this many runs is not moved by a stall in one of them.
const RUNS_TO_OUTVOTE_A_STALL: f64 = 3.0;
/// This many runs divide a layer's time between operators and other code. One would not do, since a single interrupt
/// could then make a count an error.
const SPLIT_RUNS: RangeInclusive<usize> = 2..=4;
/// A run of the calibration workload is disturbed if more than this part of it was a wait of unknown effect.
const TOLERATED_IN_A_WORKLOAD: Fraction = Fraction(0.05);

/// Returns the range from which the number of untimed runs is drawn.
///
/// If the clock ended them, a stall would always be the last of them and never the timed run. If their number were
/// always the same, a regular stall could fall among them every time.
fn rewarming_runs(typical: Option<Nanos>) -> RangeInclusive<usize> {
    let fitting = typical.map_or(1.0, |run| (Nanos::from(REWARM_TIME) / run).0.ceil());
    let least = fitting.clamp(1.0, MOST_REWARMING_RUNS) as usize;
    least..=least + least.div_ceil(2)
}

/// Returns how many runs may time each operator.
///
/// If only the clock ended them, a stall in the first run would make that the only one. So a model gets the runs that
/// outvote a stall, as far as they would fit in [`DETAIL_TIME`] at its typical speed.
fn detail_runs(typical: Option<Nanos>) -> RangeInclusive<usize> {
    let fitting = typical.map_or(1.0, |run| (Nanos::from(DETAIL_TIME) / run).0.ceil());
    fitting.clamp(1.0, RUNS_TO_OUTVOTE_A_STALL) as usize..=MOST_DETAIL_RUNS
}

/// The built-in calibration workload.
pub(super) struct Workload {
    pub(super) run: Work,
    /// A workload on one thread has a timer of its own, since the model's other threads mean nothing to it.
    pub(super) timer: Option<Timer>,
}

/// A model that is loaded in this process.
pub struct LoadedModel {
    pub(super) driver: InputDriver,
    /// The callers under load, once they have been started.
    caller_pool: Option<CallerPool>,
    pub(super) load: Option<Load>,
    pub threading: Threading,
    pub accounts: ThreadAccounts,
    pub(super) threads: usize,
    /// The threads of the runtime's pool, once the model is warm.
    pub(super) helpers: Vec<Pid>,
    pub(super) timer: Timer,
    time_slicer: Option<TimeSlicer>,
    /// The kinds of operator that have been seen so far.
    kinds: IndexSet<String>,
    /// For each of the model's operators, this is its index in `kinds`.
    kind_of: Vec<usize>,
    pub(super) workload: Workload,
    /// This counts the model's calls in any slot, and those that inspected it.
    pub(super) calls: usize,
    pub(super) plain_runs: usize,
    /// The time of a run, once it is warm.
    pub(super) typical: Option<Nanos>,
    /// The number of the last input values that a run without a partner had. Those of pairs count down from the top.
    draw: u64,
    last_run: Option<Timing>,
}

impl LoadedModel {
    /// `workload` comes with the threads that it runs on.
    pub fn new(model: Box<dyn Model>, setup: &Setup, workload: (Work, usize), heartbeat: Work) -> Result<Self> {
        let threads = setup.thread_count();
        let threading = Threading::of(&*model, threads);
        let accounts = ThreadAccounts::of_this_system();
        let (run_workload, workload_threads) = workload;
        let timer = (workload_threads == 1).then(|| Timer::new(Threading::Single, accounts));
        Ok(Self {
            driver: InputDriver::new(setup, UntimedRunner { model, heartbeat })?,
            caller_pool: None,
            load: setup.scenario.load,
            threading,
            accounts,
            threads,
            helpers: Vec::new(),
            timer: Timer::new(threading, accounts),
            time_slicer: None,
            kinds: IndexSet::from([String::new()]),
            kind_of: Vec::new(),
            workload: Workload { run: run_workload, timer },
            calls: 0,
            plain_runs: 0,
            typical: None,
            draw: 0,
            last_run: None,
        })
    }

    /// Times one run on the usual input.
    pub(super) fn time(&mut self, instrumentation: Instrumentation) -> Result<(Timing, Vec<Segment>)> {
        self.time_input(instrumentation, self.driver.input_for(None))
    }

    /// Times one run on new values of the chosen input.
    pub(super) fn time_input(
        &mut self,
        instrumentation: Instrumentation,
        input: InputChoice,
    ) -> Result<(Timing, Vec<Segment>)> {
        // Inspection has the first values. A model that keeps its last result must not have met them just before.
        self.draw += 1;
        self.time_draw(instrumentation, input, self.draw)
    }

    /// Times one run on the values with the number `draw`.
    fn time_draw(
        &mut self,
        instrumentation: Instrumentation,
        input: InputChoice,
        draw: u64,
    ) -> Result<(Timing, Vec<Segment>)> {
        self.driver.set_input(input, draw)?;
        self.calls += 1;
        self.plain_runs += usize::from(instrumentation == Instrumentation::Plain);
        let timed = self.timer.run(&mut *self.driver.runner.model, instrumentation)?;
        (self.driver.runner.heartbeat)().map(|()| timed)
    }

    /// Returns the time of each layer, with its children's.
    fn by_layer<'a>(&self, segments: impl Iterator<Item = &'a Segment>) -> Vec<Nanos> {
        let mut times = vec![Nanos::ZERO; self.driver.runner.model.layers().names().len()];
        segments.for_each(|segment| times[segment.layer] += segment.time);
        self.driver.runner.model.layers().roll_up(&mut times);
        times
    }

    /// Returns the time of the whole run, and then that of each kind of operator.
    fn by_kind(&mut self, segments: &[Segment]) -> Vec<Nanos> {
        let unseen = &self.driver.runner.model.operators()[self.kind_of.len()..];
        self.kind_of.extend(unseen.iter().map(|operator| self.kinds.insert_full(operator.kind.clone()).0));
        let mut times = vec![Nanos::ZERO; self.kinds.len()];
        for segment in segments.iter().filter(|segment| segment.activity != Activity::Overhead) {
            times[0] += segment.time;
            if let Activity::Operator(operator) = segment.activity {
                times[self.kind_of[operator]] += segment.time;
            }
        }
        times
    }

    /// Makes as many runs that time the operators as fit a moment. It makes none if they cannot be timed.
    fn watched_runs(&mut self, count: RangeInclusive<usize>) -> Result<Vec<Vec<Segment>>> {
        let (start, mut runs) = (Instant::now(), Vec::new());
        let wants_more = |runs: usize| runs < *count.start() || (runs < *count.end() && start.elapsed() < DETAIL_TIME);
        while self.driver.runner.model.supports(Instrumentation::Operators) && wants_more(runs.len()) {
            let input = self.driver.rewind_to_inspected()?;
            runs.push(self.time_input(Instrumentation::Operators, input)?.1);
        }
        Ok(runs)
    }

    /// Makes one traced run on a variant of the inputs.
    pub fn inspect(&mut self, variant: usize) -> Result<Inspection> {
        let mut inspection = self.driver.inspect(variant)?;
        self.calls += 1;
        if inspection.structure.kind.is_code() && !inspection.calls.is_empty() {
            inspection.time_splits = self.time_splits()?;
        }
        Ok(inspection)
    }

    /// Divides each layer's time between operators and the layer's own code. It takes the run in which that code was
    /// quickest, since noise only ever adds.
    fn time_splits(&mut self) -> Result<IndexMap<String, TimeSplit>> {
        let mut splits: IndexMap<String, TimeSplit> = IndexMap::new();
        for run in self.watched_runs(SPLIT_RUNS)? {
            let in_operators = self.by_layer(run.iter().filter(|it| matches!(it.activity, Activity::Operator(_))));
            let own_code = self.by_layer(run.iter().filter(|it| it.activity == Activity::Other));
            for (layer, name) in self.driver.runner.model.layers().names().iter().enumerate() {
                let split = TimeSplit { in_operators: in_operators[layer], own_code: own_code[layer] };
                let quickest = splits.entry(name.clone()).or_insert(split);
                if split.own_code < quickest.own_code {
                    *quickest = split;
                }
            }
        }
        Ok(splits)
    }

    /// Serves one round of requests, after starting and warming the callers if there are none yet. Without `load`,
    /// there is one caller.
    pub fn serve(&mut self, traffic: Traffic) -> Result<ServedRound> {
        if self.caller_pool.is_none() {
            let count = self.load.map_or(1, |load| load.concurrency);
            self.caller_pool
                .insert(CallerPool::new(&mut self.driver, count, self.threads, self.accounts)?)
                .warm_up(&mut self.driver)?;
        }
        self.caller_pool.as_ref().context("there are no callers")?.serve(&mut self.driver, traffic)
    }

    /// Returns whether this side can take time slices with the one at the other end of `socket`.
    pub fn connect_time_slicer(&mut self, socket: OwnedFd) -> bool {
        self.time_slicer = TimeSlicer::new(socket).ok();
        self.time_slicer.is_some()
    }

    fn run_sliced(
        &mut self,
        instrumentation: Instrumentation,
        cpu: usize,
        slices: TimeSlices,
    ) -> Result<(Timing, Vec<Segment>)> {
        // An error drops the time slicer, which lets the other side run on alone.
        let mut time_slicer = self.time_slicer.take().context("there is no other side to take turns with")?;
        let _pinned = cpu_placement::pin_to(cpu);
        let timed = self.timer.run_sliced(&mut *self.driver.runner.model, instrumentation, &mut time_slicer, slices)?;
        self.time_slicer = Some(time_slicer);
        Ok(timed)
    }

    /// Makes a few runs that time each operator, and on an accelerator some that do not synchronise.
    pub fn details(&mut self) -> Result<Details> {
        let mut details = Details::default();
        let mut uses = IndexSet::new();
        for run in self.watched_runs(detail_runs(self.typical))? {
            let mut times = Vec::new();
            details.timeline.clear();
            for segment in run {
                let operator = match segment.activity {
                    Activity::Operator(operator) => Some(operator),
                    Activity::Other => None,
                    Activity::Overhead | Activity::Profiler => continue,
                };
                let (index, _) = uses.insert_full((segment.layer, operator));
                times.resize(uses.len(), Nanos::ZERO);
                times[index] += segment.time;
                details.timeline.push((index, segment.time));
            }
            details.use_times.push(times.into());
        }
        let layers = self.driver.runner.model.layers().names();
        details.uses = uses.into_iter().map(|(layer, operator)| (layers[layer].clone(), operator)).collect();
        details.operators = self.driver.runner.model.operators().to_vec();
        if self.driver.runner.model.is_asynchronous() {
            for _ in 0..MOST_DETAIL_RUNS {
                self.driver.set_input(self.driver.input_for(None), self.draw)?;
                details.unsynchronised.push(self.timer.unsynchronised(&mut *self.driver.runner.model)?);
                (self.driver.runner.heartbeat)()?;
            }
            self.driver.runner.model.synchronize()?;
        }
        Ok(details)
    }
}

impl Runner for LoadedModel {
    fn start_run(&mut self, instrumentation: Instrumentation, options: RunOptions) -> Result<()> {
        let input;
        let (timing, segments) = if let (Some(cpu), Some(slices)) = (options.cpu, options.slices) {
            let draw = options.draw.unwrap_or_default();
            input = self.driver.input_for(options.ticket);
            self.driver.set_input(input, draw)?;
            let _padding = options.padding.map(|peak| heap_layout::padding(draw, peak));
            self.run_sliced(instrumentation, cpu, slices)?
        } else {
            // A pool that wakes beside the controller would crowd onto too few CPUs. This thread is only
            // moved, or those that it starts would be pinned too.
            let _helpers = options.cpu.map(|cpu| cpu_placement::pin_beside(cpu, &self.helpers));
            drop(options.cpu.map(cpu_placement::pin_to));
            if options.rewarm {
                (0..fastrand::usize(rewarming_runs(self.typical)))
                    .try_for_each(|_| self.time(instrumentation).map(drop))?;
            }
            input = self.driver.input_for(options.ticket);
            match options.draw {
                Some(draw) => self.time_draw(instrumentation, input, draw),
                None => self.time_input(instrumentation, input),
            }?
        };
        let parts = match instrumentation {
            Instrumentation::Plain => Vec::new(),
            Instrumentation::Layers => self.by_layer(segments.iter()),
            Instrumentation::Operators => self.by_kind(&segments),
        };
        self.last_run = Some(Timing { parts: parts.into(), input, ..timing });
        Ok(())
    }

    fn finish_run(&mut self) -> Result<Timing> {
        self.last_run.take().context("no run was started")
    }

    /// Times the second of two runs, whose caches then do not depend on the size of the model.
    fn time_workload(&mut self) -> Result<Option<Nanos>> {
        (self.workload.run)()?;
        let timer = self.workload.timer.as_ref().unwrap_or(&self.timer);
        let timing = timer.time(&mut self.workload.run)?;
        // The wait that any run is allowed is about as long as the whole workload.
        let unknown_wait = timing.waited - (timing.wall - timing.time);
        Ok((unknown_wait <= timing.wall * TOLERATED_IN_A_WORKLOAD).then_some(timing.time))
    }

    fn part_names(&mut self) -> Result<PartNames> {
        Ok(PartNames { layers: self.driver.runner.model.layers().names().clone(), kinds: self.kinds.clone() })
    }
}

#[test]
fn a_short_model_is_never_warmed_again_for_a_fixed_number_of_runs() {
    assert_eq!([1500.0, 100.0, 1.0].map(|micros| rewarming_runs(Some(Nanos::micros(micros)))), [1..=2, 3..=5, 30..=45]);
}
