//! A launcher whose timings are scripted, so that verdicts can be tested exactly.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::interleave::{Handover, interleave};
use super::readings::{PartNames, Timing};
use super::*;
use crate::backend::Probe;
use crate::model::{LayerTree, Structure, Values};
use crate::profile::Workload;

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
pub struct ScriptedRun {
    /// For each of `LAYERS`.
    pub layers: [f64; 3],
    /// A wait that is part of `layers`, and whose effect cannot be told.
    pub disturbance: f64,
}

impl From<[f64; 3]> for ScriptedRun {
    fn from(layers: [f64; 3]) -> Self {
        Self { layers, disturbance: 0.0 }
    }
}

/// The model is the file `m.pt`, and any other is its baseline. An empty file does not load.
pub struct ScriptedMachine {
    timing: Box<dyn Fn(When) -> ScriptedRun>,
    /// The calibration workload's milliseconds in each process.
    pub workload: fn(usize) -> f64,
    pub threading: Threading,
    pub has_neighbours: bool,
    clock: Cell<Duration>,
    /// For each worker, whether it is the baseline's.
    pub started: RefCell<Vec<bool>>,
    /// Every run in order: whether it was the baseline's, and its lane.
    pub runs: RefCell<Vec<(bool, Probe)>>,
    /// The plain runs of the model, and of the baseline.
    pub plain_runs: [Cell<usize>; 2],
    pub first_runs: Cell<usize>,
    pub stopped_when_idle: Cell<usize>,
}

struct ScriptedWorker<'a> {
    machine: &'a ScriptedMachine,
    side: Side,
    process: usize,
    baseline: bool,
}

impl ScriptedMachine {
    pub fn new<T: Into<ScriptedRun>>(timing: impl Fn(When) -> T + 'static) -> Self {
        Self {
            timing: Box::new(move |when| timing(when).into()),
            workload: |_| 1.0,
            threading: Threading::Single,
            has_neighbours: false,
            clock: Cell::default(),
            started: RefCell::default(),
            runs: RefCell::default(),
            plain_runs: Default::default(),
            first_runs: Cell::new(0),
            stopped_when_idle: Cell::new(0),
        }
    }

    fn pass(&self, time: Nanos) {
        self.clock.set(self.clock.get() + time.duration());
    }
}

fn tree() -> LayerTree {
    let mut tree = LayerTree::default();
    LAYERS.iter().for_each(|name| _ = tree.insert(name));
    tree
}

impl Launcher for ScriptedMachine {
    fn start(&self, side: &Side, _: Duration) -> Result<Box<dyn Worker + '_>> {
        let baseline = !matches!(&side.model, ModelSource::File(path) if path.ends_with("m.pt"));
        let process = self.started.borrow().iter().filter(|earlier| **earlier == baseline).count();
        self.started.borrow_mut().push(baseline);
        self.pass(Nanos(if baseline { 0.0 } else { 500.0 * MILLISECOND }));
        Ok(Box::new(ScriptedWorker { machine: self, side: side.clone(), process, baseline }))
    }

    fn now(&self) -> Duration {
        self.clock.get()
    }

    fn throttled(&self) -> Nanos {
        Nanos::ZERO
    }

    fn cpu_accounts(&self) -> Option<CpuAccounts> {
        let idle = if self.has_neighbours { Nanos::ZERO } else { self.now().into() };
        Some(CpuAccounts { at: self.now(), cpus: 1, idle, ours: Nanos::ZERO })
    }
}

impl ScriptedWorker<'_> {
    fn timing(&self, run: usize) -> Timing {
        let scripted = (self.machine.timing)(When { process: self.process, run, baseline: self.baseline });
        let mut tree = tree();
        let mut parts = vec![Nanos::ZERO; tree.names().len()];
        LAYERS
            .iter()
            .zip(scripted.layers)
            .for_each(|(name, millis)| parts[tree.insert(name)] = Nanos(millis * MILLISECOND));
        tree.roll_up(&mut parts);
        let (time, waited) = (parts[0], Nanos(scripted.disturbance * MILLISECOND));
        Timing { wall: time, time, waited, disturbed: waited > Nanos::ZERO, preemptions: 0, parts: parts.into() }
    }
}

impl Runner for ScriptedWorker<'_> {
    fn run(&mut self, probe: Probe, _: Handover) -> Result<Timing> {
        let plain_runs = &self.machine.plain_runs[usize::from(self.baseline)];
        let timing = self.timing(plain_runs.replace(plain_runs.get() + usize::from(probe == Probe::Plain)));
        self.machine.runs.borrow_mut().push((self.baseline, probe));
        self.machine.pass(timing.wall);
        Ok(timing)
    }

    fn time_workload(&mut self) -> Result<Nanos> {
        Ok(Nanos((self.machine.workload)(self.process) * MILLISECOND))
    }

    fn part_names(&mut self) -> Result<PartNames> {
        Ok(PartNames { layers: tree().names().clone(), ..PartNames::default() })
    }
}

impl Worker for ScriptedWorker<'_> {
    fn greet(&mut self) -> Result<()> {
        Ok(())
    }

    fn load(&mut self, time_first_run: bool) -> Result<Loaded> {
        let is_empty =
            matches!(&self.side.model, ModelSource::File(path) if path.metadata().is_ok_and(|it| it.len() == 0));
        ensure!(!is_empty, "it is empty");
        self.machine.first_runs.update(|runs| runs + usize::from(time_first_run));
        Ok(Loaded {
            device: "cpu".into(),
            threads: 1,
            threading: self.machine.threading,
            workload: Workload { number: 1, build: "2.15.0".into() },
            first_run: time_first_run.then_some(Nanos(80.0 * MILLISECOND)),
            ..Loaded::default()
        })
    }

    fn inspect(&mut self) -> Result<Inspection> {
        let declared = LAYERS.iter().chain(&["spare"]).map(|name| (name.to_string(), "Conv2d".to_owned())).collect();
        Ok(Inspection {
            structure: Structure { declared, ..Structure::default() },
            layers: tree().names().iter().map(|name| (name.clone(), 1)).collect(),
            items_per_run: Some(4),
            ..Inspection::default()
        })
    }

    /// Its output is the time of its first layer.
    fn evaluate(&mut self, inputs: Option<Arguments>) -> Result<Evaluation> {
        let first = (self.machine.timing)(When { process: 0, run: 0, baseline: self.baseline }).layers[0];
        Ok(Evaluation { inputs, outputs: Values::tensor(vec![1], "float32", [first].into_iter()) })
    }

    fn warm_up(&mut self, _: Lanes, _: Option<usize>) -> Result<WarmedUp> {
        let (probes, typical) = (vec![Probe::Plain, Probe::Layers], Some(self.timing(0).wall));
        Ok(WarmedUp { settled: true, probes, typical, ..WarmedUp::default() })
    }

    fn sample(&mut self, rota: &Rota, round: Round) -> Result<Batch> {
        let machine = self.machine;
        interleave(&mut [self], rota, round, &|| machine.now())
    }

    fn details(&mut self) -> Result<Details> {
        Ok(Details::default())
    }

    fn cpu_time(&mut self) -> Result<Nanos> {
        Ok(Nanos::ZERO)
    }

    fn stop_when_idle(&mut self) {
        self.machine.stopped_when_idle.update(|workers| workers + 1);
    }

    fn printed(&self) -> String {
        String::new()
    }
}
