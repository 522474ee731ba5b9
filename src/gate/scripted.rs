//! A launcher whose timings are scripted, so that verdicts can be tested exactly.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::{Checked, Everything, Gate};
use crate::measure::*;
use crate::model::{Inspection, LayerTree, Structure};
use crate::profile::{self, NewMachine, Source};
use crate::stats::Round;

const MILLISECOND: f64 = 1e6;
const LAYERS: [&str; 3] = ["stem", "block.big", "block.tiny"];

/// Which run is asked for.
#[derive(Clone, Copy)]
pub struct When {
    pub process: usize,
    pub run: usize,
    pub baseline: bool,
}

/// One run, in milliseconds.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// For each of `LAYERS`.
    pub layers: [f64; 3],
    /// A wait that is part of `layers`, and whose effect cannot be told.
    pub disturbance: f64,
}

impl From<[f64; 3]> for Timing {
    fn from(layers: [f64; 3]) -> Self {
        Self { layers, disturbance: 0.0 }
    }
}

pub struct Script {
    timing: Box<dyn Fn(When) -> Timing>,
    /// The calibration workload's milliseconds in each process.
    pub reference: fn(usize) -> f64,
    clock: Cell<Duration>,
    pub jobs: RefCell<Vec<Job>>,
    pub runs: Cell<usize>,
}

struct Scripted<'a> {
    script: &'a Script,
    job: Job,
    lanes: Lanes,
}

impl Script {
    pub fn new<T: Into<Timing>>(timing: impl Fn(When) -> T + 'static) -> Self {
        let timing = Box::new(move |when| timing(when).into());
        Self { timing, reference: |_| 1.0, clock: Cell::default(), jobs: RefCell::default(), runs: Cell::new(0) }
    }

    /// Checks a profile named `m` with these lines in its table. Its first is line 3.
    pub fn check(&self, body: &str) -> Checked {
        let source =
            Source::decode(Path::new("profiles.toml"), format!("[profile.m]\nmodel = 'm.pt'\n{body}").as_bytes())
                .unwrap();
        let profile = profile::parse(&source, None, NewMachine::Refuse).unwrap().remove(0);
        let html = Some("target/latency/report.html".to_owned());
        let gate =
            Gate { launcher: self, source: &source, machine: None, baseline: None, scratch: Path::new("unused"), html };
        gate.check(&profile, &Everything, &|_| ())
    }

    fn pass(&self, nanos: f64) {
        self.clock.set(self.clock.get() + Duration::from_nanos(nanos as u64));
    }
}

fn tree() -> LayerTree {
    let mut tree = LayerTree::default();
    LAYERS.iter().for_each(|name| _ = tree.insert(name));
    tree
}

impl Launcher for Script {
    fn launch(&self, job: Job, _: Duration) -> Result<(Box<dyn Session + '_>, Loaded)> {
        self.jobs.borrow_mut().push(job.clone());
        self.pass(500.0 * MILLISECOND);
        let loaded =
            Loaded { device: "cpu".into(), threads: 1, first_run: Some(80.0 * MILLISECOND), ..Loaded::default() };
        Ok((Box::new(Scripted { script: self, job, lanes: Lanes::default() }), loaded))
    }

    fn now(&self) -> Duration {
        self.clock.get()
    }
}

impl Scripted<'_> {
    fn runs(&self, run: usize, baseline: bool) -> Runs {
        let timing = (self.script.timing)(When { process: self.job.ordinal, run, baseline });
        let mut tree = tree();
        let mut parts = vec![0.0; tree.names().len()];
        LAYERS
            .iter()
            .zip(timing.layers)
            .for_each(|(name, millis)| parts[tree.insert(name)] = (millis * MILLISECOND) as f32);
        tree.roll_up(&mut parts);
        let (time, waited) = (f64::from(parts[0]), timing.disturbance * MILLISECOND);
        let plain = Run { wall: time, time, waited, disturbed: waited > 0.0, ..Run::default() };
        Runs { layers: Some(Run { parts, ..plain.clone() }), plain, operators: None }
    }
}

impl Session for Scripted<'_> {
    fn inspect(&mut self) -> Result<Inspections> {
        let declared = LAYERS.iter().chain(&["spare"]).map(|name| (name.to_string(), "Conv2d".to_owned())).collect();
        let model = Inspection {
            structure: Structure { declared, parameters: Some(Vec::new()), ..Structure::default() },
            layers: tree().names().iter().map(|name| (name.clone(), 1)).collect(),
            items_per_run: Some(4),
            ..Inspection::default()
        };
        Ok(Inspections { baseline: self.job.baseline.as_ref().map(|_| model.clone()), model })
    }

    fn warm_up(&mut self, lanes: Lanes, _: Option<usize>) -> Result<WarmedUp> {
        self.lanes = lanes;
        let iteration = Duration::from_nanos(2 * self.runs(0, false).plain.wall as u64);
        Ok(WarmedUp { settled: true, iteration, ..WarmedUp::default() })
    }

    fn sample(&mut self, round: Round) -> Result<Batch> {
        let (start, mut batch) = (self.script.now(), Batch::default());
        while batch.iterations.is_empty() || !round.is_complete(batch.iterations.len(), self.script.now() - start) {
            let run = self.script.runs.replace(self.script.runs.get() + 1);
            let sides = if self.job.baseline.is_some() { &[false, true][..] } else { &[false] };
            let models: Vec<Runs> = sides.iter().map(|baseline| self.runs(run, *baseline)).collect();
            self.script.pass(models.iter().map(|runs| 2.0 * runs.plain.wall).sum());
            batch.names = vec![Names { layers: tree().names().clone(), ..Names::default() }; models.len()];
            let reference = self.lanes.reference.then(|| (self.script.reference)(self.job.ordinal) * MILLISECOND);
            batch.iterations.push(Iteration { models, reference });
        }
        Ok(batch)
    }

    fn details(&mut self) -> Result<Details> {
        Ok(Details::default())
    }

    fn printed(&self) -> String {
        String::new()
    }
}
