//! The side that this process has loaded.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::interleave::{Handover, Runner};
use super::readings::{Details, Lanes, PartNames, Timing, WarmedUp};
use super::{Series, Threading, Timer, placement, warmup};
use crate::backend::{Activity, Model, Probe, Segment, Work};
use crate::model::{Inspection, TimeSplit};
use crate::quantity::Nanos;

const REWARM_TIME: Duration = Duration::from_micros(300);
const DETAIL_TIME: Duration = Duration::from_millis(60);
const DETAIL_RUNS: RangeInclusive<usize> = 1..=15;
/// Never one alone, in which a single interrupt could make a count an error.
const SPLIT_RUNS: RangeInclusive<usize> = 2..=4;

pub struct LocalSide {
    pub(super) model: Box<dyn Model>,
    pub threading: Threading,
    timer: Timer,
    kinds: IndexSet<String>,
    /// For each of the model's operators, its index in `kinds`.
    kind_of: Vec<usize>,
    workload: Work,
    /// Called after each run.
    heartbeat: Work,
}

impl LocalSide {
    pub fn new(model: Box<dyn Model>, threads: usize, workload: Work, heartbeat: Work) -> Self {
        let threading = Threading::of(&*model, threads);
        let kinds = IndexSet::from([String::new()]);
        Self { model, threading, timer: Timer::new(threading), kinds, kind_of: Vec::new(), workload, heartbeat }
    }

    fn time(&mut self, probe: Probe) -> Result<(Timing, Vec<Segment>)> {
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

    pub fn warm_up(&mut self, lanes: Lanes, fixed_runs: Option<usize>) -> Result<WarmedUp> {
        let start = Instant::now();
        let wanted = |probe: &Probe| self.model.supports(*probe) && (*probe != Probe::Operators || lanes.operators);
        let probes: Vec<Probe> = [Probe::Plain, Probe::Layers, Probe::Operators].into_iter().filter(wanted).collect();
        self.model.empty_cache()?;
        // A probed graph compiles like the plain one, but then has nothing else left to warm.
        for probe in &probes[1..] {
            for _ in 0..fixed_runs.unwrap_or(usize::MAX).min(warmup::COMPILING_RUNS) {
                self.time(*probe)?;
            }
        }
        let (mut plain_runs, mut walls) = (Vec::new(), Vec::new());
        let plain_start = Instant::now();
        let settled = loop {
            let outcome = match fixed_runs {
                Some(runs) => (plain_runs.len() >= runs).then_some(true),
                None => warmup::outcome(&plain_runs, plain_start.elapsed()),
            };
            if let Some(settled) = outcome {
                break settled;
            }
            let (timing, _) = self.time(Probe::Plain)?;
            plain_runs.push(timing.time);
            walls.push(timing.wall);
        };
        if lanes.workload {
            (0..3).try_for_each(|_| (self.workload)())?;
        }
        // The thread pool exists by now.
        self.timer = Timer::new(self.threading);
        let typical = Series::of_one_process(walls).median();
        Ok(WarmedUp { plain_runs, took: start.elapsed(), settled, probes, typical })
    }

    pub fn details(&mut self) -> Result<Details> {
        let mut details = Details::default();
        for run in self.watched_runs(DETAIL_RUNS)? {
            let (mut times, mut between) = (vec![Nanos::ZERO; self.model.operators().len()], Nanos::ZERO);
            details.timeline.clear();
            for segment in run {
                let operator = match segment.activity {
                    Activity::Operator(operator) => Some(operator),
                    Activity::Other => None,
                    Activity::Overhead => continue,
                };
                *operator.map_or(&mut between, |operator| &mut times[operator]) += segment.time;
                details.timeline.push((self.model.layers().names()[segment.layer].clone(), operator, segment.time));
            }
            details.operator_times.push(times.into());
            details.between_operators.push(between);
        }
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
    fn run(&mut self, probe: Probe, handover: Handover) -> Result<Timing> {
        if let Some(cpu) = handover.cpu {
            placement::move_to(cpu);
        }
        let woken = Instant::now();
        while handover.rewarm && woken.elapsed() < REWARM_TIME {
            self.time(probe)?;
        }
        let (timing, segments) = self.time(probe)?;
        let parts = match probe {
            Probe::Plain => Vec::new(),
            Probe::Layers => self.by_layer(segments.iter()),
            Probe::Operators => self.by_kind(&segments),
        };
        Ok(Timing { parts: parts.into(), ..timing })
    }

    /// The second of two runs, whose caches then do not depend on the size of the model.
    fn time_workload(&mut self) -> Result<Nanos> {
        (self.workload)()?;
        Ok(self.timer.time(&mut self.workload)?.time)
    }

    fn part_names(&mut self) -> Result<PartNames> {
        Ok(PartNames { layers: self.model.layers().names().clone(), kinds: self.kinds.clone() })
    }
}
