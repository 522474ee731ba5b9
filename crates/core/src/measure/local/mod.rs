//! The side that this process has loaded.

mod warming;

use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use rustix::process::Pid;

use super::interleave::{Handover, Runner};
use super::load::{Crew, Shift, Traffic};
use super::readings::{Details, PartNames, Timing};
use super::scenario::{Cue, Driver, Stage};
use super::{Accounts, Threading, Timer, layout, placement};
use crate::backend::{Activity, Instrumentation, Model, Segment, Work};
use crate::model::{Inspection, TimeSplit};
use crate::profile::{Load, Setup};
use crate::quantity::{Fraction, Nanos};
use crate::system::{TimeSlicer, TimeSlices};

const REWARM_TIME: Duration = Duration::from_micros(300);
const MOST_REWARMING_RUNS: f64 = 30.0;
const DETAIL_TIME: Duration = Duration::from_millis(60);
const DETAIL_RUNS: RangeInclusive<usize> = 1..=15;
/// Never one alone, in which a single interrupt could make a count an error.
const SPLIT_RUNS: RangeInclusive<usize> = 2..=4;
const TOLERATED_IN_A_WORKLOAD: Fraction = Fraction(0.05);

/// Their number is drawn beforehand. If the clock ended them, a stall would be the last of them and never the timed run.
/// If it were always the same, a regular stall could fall among them every time.
fn rewarming_runs(typical: Option<Nanos>) -> RangeInclusive<usize> {
    let fitting = typical.map_or(1.0, |run| (Nanos::from(REWARM_TIME) / run).0.ceil());
    let least = fitting.clamp(1.0, MOST_REWARMING_RUNS) as usize;
    least..=least + least.div_ceil(2)
}

struct Workload {
    run: Work,
    /// Its own where it has one thread, since the model's others are then nothing to it.
    timer: Option<Timer>,
}

pub struct LocalSide {
    pub(super) driver: Driver,
    /// Under load, once it is warm.
    crew: Option<Crew>,
    load: Option<Load>,
    pub threading: Threading,
    pub accounts: Accounts,
    threads: usize,
    /// Those of its runtime's pool, once it is warm.
    helpers: Vec<Pid>,
    timer: Timer,
    baton: Option<TimeSlicer>,
    kinds: IndexSet<String>,
    /// For each of the model's operators, its index in `kinds`.
    kind_of: Vec<usize>,
    workload: Workload,
    /// In any lane, and to inspect it.
    calls: usize,
    plain_runs: usize,
    /// The time of a run, once it is warm.
    typical: Option<Nanos>,
    /// The next inputs for a run that has no partner. Those of pairs count down from the top.
    draw: u64,
    last_run: Option<Timing>,
}

impl LocalSide {
    /// `workload` comes with the threads that it runs on.
    pub fn new(model: Box<dyn Model>, setup: &Setup, workload: (Work, usize), heartbeat: Work) -> Result<Self> {
        let threads = setup.thread_count();
        let (threading, accounts) = (Threading::of(&*model, threads), Accounts::of_this_system());
        let timer = (workload.1 == 1).then(|| Timer::new(Threading::Single, accounts));
        Ok(Self {
            driver: Driver::new(setup, Stage { model, heartbeat })?,
            crew: None,
            load: setup.scenario.load,
            threading,
            accounts,
            threads,
            helpers: Vec::new(),
            timer: Timer::new(threading, accounts),
            baton: None,
            kinds: IndexSet::from([String::new()]),
            kind_of: Vec::new(),
            workload: Workload { run: workload.0, timer },
            calls: 0,
            plain_runs: 0,
            typical: None,
            draw: 0,
            last_run: None,
        })
    }

    fn time(&mut self, probe: Instrumentation) -> Result<(Timing, Vec<Segment>)> {
        self.time_cue(probe, self.driver.read(None))
    }

    fn time_cue(&mut self, probe: Instrumentation, cue: Cue) -> Result<(Timing, Vec<Segment>)> {
        // Inspection has the first values. A model that keeps its last result must not have met them just before.
        self.draw += 1;
        self.time_draw(probe, cue, self.draw)
    }

    fn time_draw(&mut self, probe: Instrumentation, cue: Cue, draw: u64) -> Result<(Timing, Vec<Segment>)> {
        self.driver.cue(cue, draw)?;
        (self.calls, self.plain_runs) =
            (self.calls + 1, self.plain_runs + usize::from(probe == Instrumentation::Plain));
        let timed = self.timer.run(&mut *self.driver.stage.model, probe)?;
        (self.driver.stage.heartbeat)().map(|()| timed)
    }

    fn by_layer<'a>(&self, segments: impl Iterator<Item = &'a Segment>) -> Vec<Nanos> {
        let mut times = vec![Nanos::ZERO; self.driver.stage.model.layers().names().len()];
        segments.for_each(|segment| times[segment.layer] += segment.time);
        self.driver.stage.model.layers().roll_up(&mut times);
        times
    }

    fn by_kind(&mut self, segments: &[Segment]) -> Vec<Nanos> {
        let unseen = &self.driver.stage.model.operators()[self.kind_of.len()..];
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

    /// As many runs that watch the operators as fit a moment, if they can be watched.
    fn watched_runs(&mut self, count: RangeInclusive<usize>) -> Result<Vec<Vec<Segment>>> {
        let (start, mut runs) = (Instant::now(), Vec::new());
        let wants_more = |runs: usize| runs < *count.start() || (runs < *count.end() && start.elapsed() < DETAIL_TIME);
        while self.driver.stage.model.supports(Instrumentation::Operators) && wants_more(runs.len()) {
            let cue = self.driver.rewind_to_inspected()?;
            runs.push(self.time_cue(Instrumentation::Operators, cue)?.1);
        }
        Ok(runs)
    }

    pub fn inspect(&mut self, variant: usize) -> Result<Inspection> {
        let mut inspection = self.driver.inspect(variant)?;
        self.calls += 1;
        if inspection.structure.kind.is_rust_code() && !inspection.calls.is_empty() {
            inspection.time_splits = self.time_splits()?;
        }
        Ok(inspection)
    }

    /// From the run in which each layer's own code was quickest, since noise only ever adds.
    fn time_splits(&mut self) -> Result<IndexMap<String, TimeSplit>> {
        let mut splits: IndexMap<String, TimeSplit> = IndexMap::new();
        for run in self.watched_runs(SPLIT_RUNS)? {
            let in_operators = self.by_layer(run.iter().filter(|it| matches!(it.activity, Activity::Operator(_))));
            let own_code = self.by_layer(run.iter().filter(|it| it.activity == Activity::Other));
            for (layer, name) in self.driver.stage.model.layers().names().iter().enumerate() {
                let split = TimeSplit { in_operators: in_operators[layer], own_code: own_code[layer] };
                let quickest = splits.entry(name.clone()).or_insert(split);
                if split.own_code < quickest.own_code {
                    *quickest = split;
                }
            }
        }
        Ok(splits)
    }

    /// Starts and warms the callers if there are none yet. Without `load`, there is one.
    pub fn serve(&mut self, traffic: Traffic) -> Result<Shift> {
        if self.crew.is_none() {
            let count = self.load.map_or(1, |load| load.concurrency);
            self.crew
                .insert(Crew::new(&mut self.driver, count, self.threads, self.accounts)?)
                .warm_up(&mut self.driver)?;
        }
        self.crew.as_ref().context("there are no callers")?.serve(&mut self.driver, traffic)
    }

    /// Whether this side can take turns with the one at the other end of `socket`.
    pub fn take_baton(&mut self, socket: OwnedFd) -> bool {
        self.baton = TimeSlicer::new(socket).ok();
        self.baton.is_some()
    }

    fn run_sliced(&mut self, probe: Instrumentation, cpu: usize, slices: TimeSlices) -> Result<(Timing, Vec<Segment>)> {
        // An error drops it, which frees the other side.
        let mut baton = self.baton.take().context("there is no other side to take turns with")?;
        let _pinned = placement::pin_to(cpu);
        let timed = self.timer.run_sliced(&mut *self.driver.stage.model, probe, &mut baton, slices)?;
        self.baton = Some(baton);
        Ok(timed)
    }

    pub fn details(&mut self) -> Result<Details> {
        let (mut details, mut uses) = (Details::default(), IndexSet::new());
        for run in self.watched_runs(DETAIL_RUNS)? {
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
        let layers = self.driver.stage.model.layers().names();
        details.uses = uses.into_iter().map(|(layer, operator)| (layers[layer].clone(), operator)).collect();
        details.operators = self.driver.stage.model.operators().to_vec();
        if self.driver.stage.model.is_asynchronous() {
            for _ in DETAIL_RUNS {
                self.driver.cue(self.driver.read(None), self.draw)?;
                details.unsynchronised.push(self.timer.unsynchronised(&mut *self.driver.stage.model)?);
                (self.driver.stage.heartbeat)()?;
            }
            self.driver.stage.model.synchronize()?;
        }
        Ok(details)
    }
}

impl Runner for LocalSide {
    fn start_run(&mut self, probe: Instrumentation, handover: Handover) -> Result<()> {
        let cue;
        let (timing, segments) = if let (Some(cpu), Some(slices)) = (handover.cpu, handover.slices) {
            let draw = handover.draw.unwrap_or_default();
            cue = self.driver.read(handover.card);
            self.driver.cue(cue, draw)?;
            let _padding = handover.padding.map(|peak| layout::padding(draw, peak));
            self.run_sliced(probe, cpu, slices)?
        } else {
            // A pool that wakes beside the harness would crowd onto too few CPUs. This thread is only
            // moved, or those that it starts would be pinned too.
            let _helpers = handover.cpu.map(|cpu| placement::pin_beside(cpu, &self.helpers));
            drop(handover.cpu.map(placement::pin_to));
            if handover.rewarm {
                (0..fastrand::usize(rewarming_runs(self.typical))).try_for_each(|_| self.time(probe).map(drop))?;
            }
            cue = self.driver.read(handover.card);
            match handover.draw {
                Some(draw) => self.time_draw(probe, cue, draw),
                None => self.time_cue(probe, cue),
            }?
        };
        let parts = match probe {
            Instrumentation::Plain => Vec::new(),
            Instrumentation::Layers => self.by_layer(segments.iter()),
            Instrumentation::Operators => self.by_kind(&segments),
        };
        self.last_run = Some(Timing { parts: parts.into(), cue, ..timing });
        Ok(())
    }

    fn finish_run(&mut self) -> Result<Timing> {
        self.last_run.take().context("no run was started")
    }

    /// The second of two runs, whose caches then do not depend on the size of the model.
    fn time_workload(&mut self) -> Result<Option<Nanos>> {
        (self.workload.run)()?;
        let timer = self.workload.timer.as_ref().unwrap_or(&self.timer);
        let timing = timer.time(&mut self.workload.run)?;
        // The wait that any run is allowed is about as long as the whole workload.
        let unknown_wait = timing.waited - (timing.wall - timing.time);
        Ok((unknown_wait <= timing.wall * TOLERATED_IN_A_WORKLOAD).then_some(timing.time))
    }

    fn part_names(&mut self) -> Result<PartNames> {
        Ok(PartNames { layers: self.driver.stage.model.layers().names().clone(), kinds: self.kinds.clone() })
    }
}

#[test]
fn a_short_model_is_never_warmed_again_for_a_fixed_number_of_runs() {
    assert_eq!([1500.0, 100.0, 1.0].map(|micros| rewarming_runs(Some(Nanos::micros(micros)))), [1..=2, 3..=5, 30..=45]);
}
