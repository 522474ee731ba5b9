//! Interleaves the runs of a model, its baseline and the calibration workload.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indexmap::IndexSet;

use super::protocol::{Batch, Details, Iteration, Lanes, Names, Run, Runs, WarmedUp};
use super::timer::Timer;
use super::{contention, warmup};
use crate::count;
use crate::runtime::{Activity, Model, Probe, Segment};
use crate::stats::{Round, median};

/// Two models swap places after this many iterations.
const ITERATIONS_IN_ONE_ORDER: usize = 4;
const BETWEEN_REFERENCES: Duration = Duration::from_millis(20);
/// Runs shorter than this feel the caches that the calibration workload leaves behind.
const CACHE_SENSITIVE_NANOS: f64 = 2e6;
const DETAIL_TIME: Duration = Duration::from_millis(60);
const DETAIL_RUNS: std::ops::RangeInclusive<usize> = 1..=15;

pub type Workload<'a> = Box<dyn FnMut() -> Result<()> + 'a>;

struct Sampled {
    model: Box<dyn Model>,
    kinds: IndexSet<String>,
    /// For each of the model's operators, its index in `kinds`.
    kind_of: Vec<usize>,
}

pub struct Sampler<'a> {
    /// The model, and then its baseline if there is one.
    models: Vec<Sampled>,
    /// Indices into `models`, in the order in which they run.
    order: Vec<usize>,
    alone: bool,
    timer: Timer,
    lanes: Lanes,
    reference: Workload<'a>,
    /// Called after each run.
    heartbeat: Workload<'a>,
    random: fastrand::Rng,
}

impl Sampled {
    fn parts(&mut self, probe: Probe, segments: &[Segment]) -> Vec<f32> {
        let mut parts = Vec::new();
        if probe == Probe::Layers {
            parts.resize(self.model.layers().names().len(), 0.0);
            segments.iter().for_each(|segment| parts[segment.layer] += segment.nanos);
            self.model.layers().roll_up(&mut parts);
        } else if probe == Probe::Operators {
            let unseen = &self.model.operators()[self.kind_of.len()..];
            self.kind_of.extend(unseen.iter().map(|operator| self.kinds.insert_full(count::kind(operator)).0));
            parts.resize(self.kinds.len(), 0.0);
            for segment in segments.iter().filter(|segment| segment.activity != Activity::Overhead) {
                parts[0] += segment.nanos;
                if let Activity::Operator(operator) = segment.activity {
                    parts[self.kind_of[operator]] += segment.nanos;
                }
            }
        }
        parts.into_iter().map(|nanos| nanos as f32).collect()
    }
}

impl<'a> Sampler<'a> {
    /// `ordinal` is `Job::ordinal`.
    pub fn new(
        models: Vec<Box<dyn Model>>,
        threads: usize,
        ordinal: usize,
        reference: Workload<'a>,
        heartbeat: Workload<'a>,
    ) -> Self {
        let alone = threads == 1 && !models[0].is_asynchronous();
        let mut order: Vec<usize> = (0..models.len()).collect();
        order.rotate_left(ordinal % models.len());
        let models = models.into_iter().map(|model| Sampled {
            model,
            kinds: IndexSet::from([String::new()]),
            kind_of: Vec::new(),
        });
        let (timer, random) = (Timer::new(alone), fastrand::Rng::with_seed(ordinal as u64));
        Self { models: models.collect(), order, alone, timer, lanes: Lanes::default(), reference, heartbeat, random }
    }

    pub fn model(&mut self, index: usize) -> Option<&mut Box<dyn Model>> {
        self.models.get_mut(index).map(|sampled| &mut sampled.model)
    }

    pub fn run(&mut self, index: usize, probe: Probe) -> Result<Run> {
        let sampled = &mut self.models[index];
        let timed = self.timer.run(&mut *sampled.model, probe);
        let (run, segments) = if index == 0 { timed } else { timed.context("the baseline") }?;
        (self.heartbeat)()?;
        Ok(Run { parts: sampled.parts(probe, &segments), ..run })
    }

    fn probes(&self) -> Vec<Probe> {
        let wanted = |probe: &Probe| {
            self.models[0].model.supports(*probe) && (*probe != Probe::Operators || self.lanes.operators)
        };
        [Probe::Plain, Probe::Layers, Probe::Operators].into_iter().filter(wanted).collect()
    }

    /// One run of each model, in their present order. Returns the first model's time.
    fn run_each(&mut self, probe: Probe, runs: &mut [Runs]) -> Result<f64> {
        for index in self.order.clone() {
            if !self.models[index].model.supports(probe) {
                continue;
            }
            let run = self.run(index, probe)?;
            match probe {
                Probe::Plain => runs[index].plain = run,
                Probe::Layers => runs[index].layers = Some(run),
                Probe::Operators => runs[index].operators = Some(run),
            }
        }
        Ok(runs[0].plain.time)
    }

    pub fn warm_up(&mut self, lanes: Lanes, fixed_runs: Option<usize>) -> Result<WarmedUp> {
        self.lanes = lanes;
        let start = Instant::now();
        let scratch = &mut vec![Runs::default(); self.models.len()];
        self.models[0].model.empty_cache()?;
        // A probed graph compiles like the plain one, but then has nothing else left to warm.
        for probe in self.probes().into_iter().skip(1) {
            for _ in 0..fixed_runs.unwrap_or(usize::MAX).min(warmup::COMPILING_RUNS) {
                self.run_each(probe, scratch)?;
            }
        }
        let (mut plain_runs, mut together, mut walls) = (Vec::new(), Vec::new(), Vec::new());
        let plain_start = Instant::now();
        let settled = loop {
            let outcome = match fixed_runs {
                Some(runs) => (plain_runs.len() >= runs).then_some(true),
                None => warmup::outcome(&together, plain_start.elapsed()),
            };
            if let Some(settled) = outcome {
                break settled;
            }
            plain_runs.push(self.run_each(Probe::Plain, scratch)?);
            together.push(scratch.iter().map(|runs| runs.plain.time).sum());
            walls.push(scratch.iter().map(|runs| runs.plain.wall).sum());
        };
        if lanes.reference {
            (0..3).try_for_each(|_| (self.reference)())?;
        }
        // The thread pool exists by now.
        self.timer = Timer::new(self.alone);
        let iteration = if walls.is_empty() { 0.0 } else { median(&walls) * self.probes().len() as f64 };
        Ok(WarmedUp { plain_runs, took: start.elapsed(), settled, iteration: Duration::from_nanos(iteration as u64) })
    }

    pub fn sample(&mut self, round: Round) -> Result<Batch> {
        let (start, throttled) = (Instant::now(), contention::throttled());
        let mut iterations: Vec<Iteration> = Vec::new();
        let mut probes = self.probes();
        let mut last_reference: Option<Instant> = None;
        while iterations.is_empty() || !round.is_complete(iterations.len(), start.elapsed()) {
            let mut iteration = Iteration { models: vec![Runs::default(); self.models.len()], reference: None };
            // In a fixed order, a model that stalls on every nth call could always do so in one lane.
            self.random.shuffle(&mut probes);
            for probe in &probes {
                self.run_each(*probe, &mut iteration.models)?;
            }
            let mut rewarm = false;
            if self.lanes.reference && last_reference.is_none_or(|last| last.elapsed() >= BETWEEN_REFERENCES) {
                iteration.reference = Some(self.time_reference()?);
                last_reference = Some(Instant::now());
                rewarm = iteration.models[0].plain.time < CACHE_SENSITIVE_NANOS;
            }
            iterations.push(iteration);
            // Each model must always follow the other, or it would find its own weights in the cache.
            if self.models.len() > 1 && iterations.len().is_multiple_of(ITERATIONS_IN_ONE_ORDER) {
                self.order.reverse();
                rewarm = true;
            }
            if rewarm {
                self.run(self.order[self.order.len() - 1], Probe::Plain)?;
            }
        }
        let names =
            |sampled: &Sampled| Names { layers: sampled.model.layers().names().clone(), kinds: sampled.kinds.clone() };
        Ok(Batch {
            names: self.models.iter().map(names).collect(),
            iterations,
            throttled: contention::throttled() - throttled,
        })
    }

    /// The second of two runs, whose caches then do not depend on the size of the model.
    fn time_reference(&mut self) -> Result<f64> {
        (self.reference)()?;
        Ok(self.timer.time(&mut self.reference)?.time)
    }

    pub fn details(&mut self) -> Result<Details> {
        let model = &mut *self.models[0].model;
        let mut details = Details::default();
        let start = Instant::now();
        let wants_more =
            |runs: usize| runs < *DETAIL_RUNS.start() || (runs < *DETAIL_RUNS.end() && start.elapsed() < DETAIL_TIME);
        while model.supports(Probe::Operators) && wants_more(details.operator_times.len()) {
            let (_, segments) = self.timer.run(model, Probe::Operators)?;
            (self.heartbeat)()?;
            let mut times = vec![0.0; model.operators().len()];
            details.timeline.clear();
            for segment in segments {
                let operator = match segment.activity {
                    Activity::Operator(operator) => Some(operator),
                    Activity::Other => None,
                    Activity::Overhead => continue,
                };
                operator.inspect(|operator| times[*operator] += segment.nanos as f32);
                details.timeline.push((model.layers().names()[segment.layer].clone(), operator, segment.nanos));
            }
            details.operator_times.push(times);
        }
        details.operators = model.operators().to_vec();
        if model.is_asynchronous() {
            for _ in DETAIL_RUNS {
                details.unsynchronised.push(self.timer.unsynchronised(model)?);
                (self.heartbeat)()?;
            }
            model.synchronize()?;
        }
        Ok(details)
    }
}
