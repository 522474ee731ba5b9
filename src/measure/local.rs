//! The side that this process has loaded.

use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use rustix::process::Pid;

use super::interleave::{Handover, Runner};
use super::readings::{Details, PartNames, Timing, WarmedUp};
use super::warmup::{self, Length, WarmUp};
use super::{Accounts, Threading, Timer, accounts, layout, placement};
use crate::backend::{Activity, Baton, Model, Probe, Segment, Slices, Work};
use crate::model::{Inspection, TimeSplit};
use crate::quantity::{Fraction, Nanos};

const REWARM_TIME: Duration = Duration::from_micros(300);
const DETAIL_TIME: Duration = Duration::from_millis(60);
const DETAIL_RUNS: RangeInclusive<usize> = 1..=15;
/// Never one alone, in which a single interrupt could make a count an error.
const SPLIT_RUNS: RangeInclusive<usize> = 2..=4;
const TOLERATED_IN_A_WORKLOAD: Fraction = Fraction(0.05);

struct Workload {
    run: Work,
    /// Its own where it has one thread, since the model's others are then nothing to it.
    timer: Option<Timer>,
}

pub struct LocalSide {
    pub(super) model: Box<dyn Model>,
    pub threading: Threading,
    pub accounts: Accounts,
    threads: usize,
    /// Those of its runtime's pool, once it is warm.
    helpers: Vec<Pid>,
    timer: Timer,
    baton: Option<Baton>,
    /// For padding.
    has_room: bool,
    kinds: IndexSet<String>,
    /// For each of the model's operators, its index in `kinds`.
    kind_of: Vec<usize>,
    workload: Workload,
    /// Called after each run.
    heartbeat: Work,
    /// In any lane, and to inspect it.
    calls: usize,
    plain_runs: usize,
    /// The next inputs for a run that has no partner. Those of pairs count down from the top.
    draw: u64,
    last_run: Option<Timing>,
}

impl LocalSide {
    /// `workload` comes with the threads that it runs on.
    pub fn new(model: Box<dyn Model>, threads: usize, workload: (Work, usize), heartbeat: Work) -> Self {
        let (threading, accounts) = (Threading::of(&*model, threads), Accounts::of_this_system());
        let timer = (workload.1 == 1).then(|| Timer::new(Threading::Single, accounts));
        Self {
            model,
            threading,
            accounts,
            threads,
            helpers: Vec::new(),
            timer: Timer::new(threading, accounts),
            baton: None,
            has_room: false,
            kinds: IndexSet::from([String::new()]),
            kind_of: Vec::new(),
            workload: Workload { run: workload.0, timer },
            heartbeat,
            calls: 0,
            plain_runs: 0,
            draw: 0,
            last_run: None,
        }
    }

    fn time(&mut self, probe: Probe) -> Result<(Timing, Vec<Segment>)> {
        // Inspection has the first values, and only the very first run may have them too.
        self.draw += u64::from(self.calls > 0);
        self.time_draw(probe, self.draw)
    }

    fn time_draw(&mut self, probe: Probe, draw: u64) -> Result<(Timing, Vec<Segment>)> {
        self.model.draw_inputs(draw)?;
        (self.calls, self.plain_runs) = (self.calls + 1, self.plain_runs + usize::from(probe == Probe::Plain));
        let timed = self.timer.run(&mut *self.model, probe)?;
        (self.heartbeat)().map(|()| timed)
    }

    fn by_layer<'a>(&self, segments: impl Iterator<Item = &'a Segment>) -> Vec<Nanos> {
        let mut times = vec![Nanos::ZERO; self.model.layers().names().len()];
        segments.for_each(|segment| times[segment.layer] += segment.time);
        self.model.layers().roll_up(&mut times);
        times
    }

    fn by_kind(&mut self, segments: &[Segment]) -> Vec<Nanos> {
        let unseen = &self.model.operators()[self.kind_of.len()..];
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
        while self.model.supports(Probe::Operators) && wants_more(runs.len()) {
            runs.push(self.time(Probe::Operators)?.1);
        }
        Ok(runs)
    }

    pub fn inspect(&mut self) -> Result<Inspection> {
        let mut inspection = self.model.inspect()?;
        self.calls += 1;
        (self.heartbeat)()?;
        if inspection.structure.is_rust_code && !inspection.calls.is_empty() {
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
            for (layer, name) in self.model.layers().names().iter().enumerate() {
                let split = TimeSplit { in_operators: in_operators[layer], own_code: own_code[layer] };
                let quickest = splits.entry(name.clone()).or_insert(split);
                if split.own_code < quickest.own_code {
                    *quickest = split;
                }
            }
        }
        Ok(splits)
    }

    pub fn warm_up(&mut self, wanted: &WarmUp) -> Result<WarmedUp> {
        let start = Instant::now();
        let probes: Vec<Probe> = Probe::ALL.into_iter().filter(|probe| self.model.supports(*probe)).collect();
        self.model.empty_cache()?;
        let calls_before = self.calls;
        let compiling = self.model.compiling_runs();
        // A probed graph compiles like the plain one, but then has nothing else left to warm.
        for probe in wanted.probes.iter().filter(|probe| probes[1..].contains(probe)) {
            let needed = if *probe == Probe::Layers { compiling } else { 1 };
            let runs = if let Length::Runs(runs) = wanted.length { runs.min(needed) } else { needed };
            (0..runs).try_for_each(|_| self.time(*probe).map(drop))?;
        }
        // Any model's first run is cold.
        let cold = compiling.saturating_sub(self.plain_runs).max(usize::from(self.calls == 0));
        let (mut runs, mut plain_runs) = (Vec::new(), Vec::new());
        let plain_start = Instant::now();
        let settled = loop {
            let outcome = match wanted.length {
                Length::Runs(runs) | Length::AsBefore(runs) => (plain_runs.len() >= runs).then_some(true),
                Length::UntilSettled(longest) => {
                    warmup::outcome(plain_runs.get(cold..).unwrap_or_default(), plain_start.elapsed(), longest)
                }
            };
            if let Some(settled) = outcome {
                break settled;
            }
            let (timing, _) = self.time(Probe::Plain)?;
            plain_runs.push(timing.time);
            runs.push(timing);
        };
        if wanted.workload {
            (0..3).try_for_each(|_| (self.workload.run)())?;
        }
        // The thread pool exists by now.
        self.timer = Timer::new(self.threading, self.accounts);
        if self.threading == Threading::Pool {
            self.helpers = accounts::busiest_helpers(self.threads - 1);
        }
        let (steady, last) = (plain_runs.get(cold..).unwrap_or_default(), &runs[runs.len() / 2..]);
        let typical = warmup::levels(&plain_runs).next();
        Ok(WarmedUp {
            typical,
            enough: (calls_before + cold).max(1) + warmup::cold_runs(steady),
            solitary: !last.is_empty() && last.iter().all(|run| run.solitary),
            took: start.elapsed(),
            plain_runs,
            settled,
            probes,
        })
    }

    /// Whether this side can take turns with the one at the other end of `socket`.
    pub fn take_baton(&mut self, socket: OwnedFd) -> bool {
        self.baton = Baton::new(socket).ok();
        self.baton.is_some()
    }

    fn run_sliced(&mut self, probe: Probe, cpu: usize, slices: Slices) -> Result<(Timing, Vec<Segment>)> {
        // An error drops it, which frees the other side.
        let mut baton = self.baton.take().context("there is no other side to take turns with")?;
        let _pinned = placement::pin_to(cpu);
        let timed = self.timer.run_sliced(&mut *self.model, probe, &mut baton, slices)?;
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
        let layers = self.model.layers().names();
        details.uses = uses.into_iter().map(|(layer, operator)| (layers[layer].clone(), operator)).collect();
        details.operators = self.model.operators().to_vec();
        if self.model.is_asynchronous() {
            for _ in DETAIL_RUNS {
                details.unsynchronised.push(self.timer.unsynchronised(&mut *self.model)?);
                (self.heartbeat)()?;
            }
            self.model.synchronize()?;
        }
        Ok(details)
    }
}

impl Runner for LocalSide {
    fn start_run(&mut self, probe: Probe, handover: Handover) -> Result<()> {
        let (timing, segments) = if let (Some(cpu), Some(slices)) = (handover.cpu, handover.slices) {
            let draw = handover.draw.unwrap_or_default();
            self.model.draw_inputs(draw)?;
            if !std::mem::replace(&mut self.has_room, true) {
                handover.padding.into_iter().for_each(layout::make_room);
            }
            let _padding = handover.padding.map(|peak| layout::padding(draw, peak));
            self.run_sliced(probe, cpu, slices)?
        } else {
            // A pool that wakes beside the harness would crowd onto too few CPUs. This thread is only
            // moved, or those that it starts would be pinned too.
            let _helpers = handover.cpu.map(|cpu| placement::pin_beside(cpu, &self.helpers));
            drop(handover.cpu.map(placement::pin_to));
            let woken = Instant::now();
            while handover.rewarm && woken.elapsed() < REWARM_TIME {
                self.time(probe)?;
            }
            match handover.draw {
                Some(draw) => self.time_draw(probe, draw),
                None => self.time(probe),
            }?
        };
        let parts = match probe {
            Probe::Plain => Vec::new(),
            Probe::Layers => self.by_layer(segments.iter()),
            Probe::Operators => self.by_kind(&segments),
        };
        self.last_run = Some(Timing { parts: parts.into(), ..timing });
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
        Ok(PartNames { layers: self.model.layers().names().clone(), kinds: self.kinds.clone() })
    }
}
