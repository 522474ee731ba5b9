//! A machine whose timings come from a function that a test writes, and whose clock is simulated.
//!
//! With it, tests check verdicts exactly and at once, however noisy the real machine is. The model has three layers.

use std::cell::{Cell, RefCell};
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::spec::WorkerSpec;
use super::traits::{Launcher, Worker};
use crate::backend::{Instrumentation, LoadError};
use crate::model::{Arguments, Evaluation, Inspection, LayerTree, Parameter, Sides, Structure, Values};
use crate::profile::{ModelSource, Workload};
use crate::protocol::{
    Batch, Details, Footprint, InputChoice, InputSchedule, Loaded, MemoryRequest, PartNames, PerSide, RunOptions,
    RunOrder, Runner, ServedRound, Threading, Timing, Traffic, WarmUp, WarmedUp, interleave,
};
use crate::quantity::Nanos;
use crate::stats::Round;
use crate::system::neighbours::CpuAccounts;
use crate::worker::Dispatcher;

const MILLISECOND: f64 = 1e6;
const LAYERS: [&str; 3] = ["stem", "block.big", "block.tiny"];

/// Describes the run that the script is asked for.
#[derive(Clone, Copy)]
pub struct When {
    pub process: usize,
    /// This counts the side's plain runs.
    pub run: usize,
    /// This counts the worker's runs in every slot.
    pub call: usize,
    pub baseline: bool,
    pub input: InputChoice,
    /// Whether its worker keeps the memory that it frees.
    pub keeps_heap: bool,
    pub is_sliced: bool,
    pub elapsed: Duration,
}

/// What the script says of one run. Its times are in milliseconds.
#[derive(Clone, Copy, Default)]
pub struct ScriptedRun {
    /// The time of each of the machine's `layers`.
    pub layers: [f64; 3],
    /// A wait that is part of `layers`, and whose effect cannot be told.
    pub disturbance: f64,
    /// The memory that the worker's process holds.
    pub megabytes: u64,
}

impl From<[f64; 3]> for ScriptedRun {
    fn from(layers: [f64; 3]) -> Self {
        Self { layers, ..Self::default() }
    }
}

/// A [`Launcher`] of scripted workers. The candidate is the file `m.pt`, and any other file is its baseline, as is
/// `base/m.pt`. An empty file does not load.
pub struct ScriptedMachine {
    timing: Box<dyn Fn(When) -> ScriptedRun>,
    /// The names of the model's layers.
    pub layers: [&'static str; 3],
    /// The calibration workload's milliseconds in each process.
    pub workload: fn(usize) -> Option<f64>,
    /// The page faults of a warm run on the system's heap, by process and by whether it is the baseline's.
    pub page_faults: Box<dyn Fn(usize, bool) -> u64>,
    /// What slices multiply a run's time by, if the sides suit them.
    pub cost_of_slices: Option<f64>,
    /// Starting a process takes this long.
    pub start: Duration,
    pub threading: Threading,
    pub has_neighbours: bool,
    /// The device that each side reports.
    pub devices: Sides<&'static str>,
    clock: Cell<Duration>,
    /// For each worker, whether it is the baseline's.
    pub started: RefCell<Vec<bool>>,
    /// Every run in order: whether it was the baseline's, and its slot.
    pub runs: RefCell<Vec<(bool, Instrumentation)>>,
    /// This counts each side's plain runs.
    pub plain_runs: Sides<Cell<usize>>,
    pub first_runs: Cell<usize>,
    pub sliced_runs: Cell<usize>,
    pub stopped_when_idle: Cell<usize>,
}

struct ScriptedWorker<'a> {
    machine: &'a ScriptedMachine,
    side: WorkerSpec,
    process: usize,
    baseline: bool,
    calls: usize,
    keeps_heap: bool,
    is_sliced: bool,
    time_first_run: bool,
    last_run: Timing,
}

impl ScriptedMachine {
    pub fn new<T: Into<ScriptedRun>>(timing: impl Fn(When) -> T + 'static) -> Self {
        Self {
            timing: Box::new(move |when| timing(when).into()),
            layers: LAYERS,
            workload: |_| Some(1.0),
            page_faults: Box::new(|_, _| 0),
            cost_of_slices: None,
            start: Duration::from_millis(500),
            threading: Threading::Single,
            has_neighbours: false,
            devices: Sides { candidate: "cpu", baseline: "cpu" },
            clock: Cell::default(),
            started: RefCell::default(),
            runs: RefCell::default(),
            plain_runs: Default::default(),
            first_runs: Cell::new(0),
            sliced_runs: Cell::new(0),
            stopped_when_idle: Cell::new(0),
        }
    }

    fn pass(&self, time: Nanos) {
        self.clock.set(self.clock.get() + time.duration());
    }

    fn tree(&self) -> LayerTree {
        let mut tree = LayerTree::default();
        self.layers.iter().for_each(|name| _ = tree.insert(name));
        tree
    }
}

impl Launcher for ScriptedMachine {
    fn start(&self, side: &WorkerSpec, _: Duration) -> Result<Box<dyn Worker + '_>> {
        let baseline =
            !matches!(&side.model, ModelSource::File(path) if path.ends_with("m.pt") && !path.ends_with("base/m.pt"));
        let process = self.started.borrow().iter().filter(|earlier| **earlier == baseline).count();
        self.started.borrow_mut().push(baseline);
        self.pass(if baseline { Nanos::ZERO } else { self.start.into() });
        let (side, calls, time_first_run, last_run) = (side.clone(), 0, false, Timing::default());
        Ok(Box::new(ScriptedWorker {
            machine: self,
            side,
            process,
            baseline,
            calls,
            keeps_heap: false,
            is_sliced: false,
            time_first_run,
            last_run,
        }))
    }

    fn now(&self) -> Duration {
        self.clock.get()
    }

    fn throttled(&self) -> Nanos {
        Nanos::ZERO
    }

    fn cpu_accounts(&self) -> Option<CpuAccounts> {
        let idle = if self.has_neighbours { Nanos::ZERO } else { self.now().into() };
        Some(CpuAccounts { at: self.now(), cpus: 1, idle, stolen: Nanos::ZERO, ours: Nanos::ZERO })
    }
}

impl ScriptedWorker<'_> {
    fn own<'s, T>(&self, sides: &'s Sides<T>) -> &'s T {
        if self.baseline { &sides.baseline } else { &sides.candidate }
    }

    fn untimed(&self, variant: usize) -> [f64; 3] {
        (self.machine.timing)(When {
            process: 0,
            run: 0,
            call: 0,
            baseline: self.baseline,
            input: InputChoice { variant, step: 0 },
            keeps_heap: false,
            is_sliced: false,
            elapsed: Duration::ZERO,
        })
        .layers
    }

    fn timing(&self, run: usize, input: InputChoice, factor: f64) -> Timing {
        let (process, call, baseline, keeps_heap) = (self.process, self.calls, self.baseline, self.keeps_heap);
        let when = When {
            process,
            run,
            call,
            baseline,
            input,
            keeps_heap,
            is_sliced: self.is_sliced,
            elapsed: self.machine.now(),
        };
        let scripted = (self.machine.timing)(when);
        let mut tree = self.machine.tree();
        let mut parts = vec![Nanos::ZERO; tree.names().len()];
        self.machine
            .layers
            .iter()
            .zip(scripted.layers)
            .for_each(|(name, millis)| parts[tree.insert(name)] = Nanos(factor * millis * MILLISECOND));
        tree.roll_up(&mut parts);
        let (time, waited) = (parts[0], Nanos(scripted.disturbance * MILLISECOND));
        let (disturbed, peak_resident) = (waited > Nanos::ZERO, scripted.megabytes << 20);
        Timing {
            wall: time,
            time,
            waited,
            disturbed,
            solitary: !disturbed,
            preemptions: 0,
            peak_resident,
            parts: parts.into(),
            input,
            request: None,
        }
    }
}

impl Runner for ScriptedWorker<'_> {
    fn start_run(&mut self, instrumentation: Instrumentation, options: RunOptions) -> Result<()> {
        let plain_runs = self.own(&self.machine.plain_runs);
        let factor = options.slices.and(self.machine.cost_of_slices).unwrap_or(1.0);
        self.is_sliced = options.slices.is_some();
        self.machine.sliced_runs.update(|runs| runs + usize::from(options.slices.is_some()));
        let input = options.ticket.map(|ticket| InputSchedule::of(&self.side.setup).read(ticket)).unwrap_or_default();
        self.last_run = self.timing(
            plain_runs.replace(plain_runs.get() + usize::from(instrumentation == Instrumentation::Plain)),
            input,
            factor,
        );
        self.calls += 1;
        self.machine.runs.borrow_mut().push((self.baseline, instrumentation));
        self.machine.pass(self.last_run.wall);
        Ok(())
    }

    fn finish_run(&mut self) -> Result<Timing> {
        Ok(self.last_run.clone())
    }

    fn time_workload(&mut self) -> Result<Option<Nanos>> {
        Ok((self.machine.workload)(self.process).map(|millis| Nanos(millis * MILLISECOND)))
    }

    fn part_names(&mut self) -> Result<PartNames> {
        Ok(PartNames { layers: self.machine.tree().names().clone(), ..PartNames::default() })
    }
}

impl Worker for ScriptedWorker<'_> {
    fn greet(&mut self) -> Result<()> {
        Ok(())
    }

    fn start_load(&mut self, time_first_run: bool) -> Result<()> {
        self.time_first_run = time_first_run;
        Ok(())
    }

    fn finish_load(&mut self) -> Result<Loaded, LoadError> {
        let time_first_run = self.time_first_run;
        let is_empty =
            matches!(&self.side.model, ModelSource::File(path) if path.metadata().is_ok_and(|it| it.len() == 0));
        if is_empty {
            return Err(anyhow!("it is empty").into());
        }
        self.machine.first_runs.update(|runs| runs + usize::from(time_first_run));
        Ok(Loaded {
            device: self.own(&self.machine.devices).to_string(),
            threads: 1,
            threading: self.machine.threading,
            workload: Workload { number: 1, build: "2.15.0".into(), threads: Some(1) },
            found_contents: None,
            first_run: time_first_run.then_some(Nanos(80.0 * MILLISECOND)),
            ..Loaded::default()
        })
    }

    /// A load takes the time of a run.
    fn measure_memory(&mut self, _: MemoryRequest) -> Result<Footprint, LoadError> {
        Ok(Footprint { load: self.timing(0, InputChoice::default(), 1.0).wall, ..Footprint::default() })
    }

    /// The caller that is free first takes each request.
    fn serve(&mut self, traffic: Traffic) -> Result<ServedRound> {
        let (callers, schedule) = (self.side.setup.scenario.callers(), InputSchedule::of(&self.side.setup));
        let (mut dispatcher, mut free) = (Dispatcher::new(traffic, callers, false), vec![Duration::ZERO; callers]);
        while let Some((ticket, free)) = free.iter_mut().min().and_then(|free| Some((dispatcher.take(*free)?, free))) {
            let plain_runs = self.own(&self.machine.plain_runs);
            let call = self.timing(plain_runs.replace(plain_runs.get() + 1), schedule.read(ticket.input_ticket), 1.0);
            let start = ticket.arrival.unwrap_or_default().max(*free);
            dispatcher.record(&ticket, std::mem::replace(free, start + call.wall.duration()), start, call);
            self.calls += 1;
        }
        let shift = dispatcher.finish(false);
        self.machine.pass(shift.length());
        Ok(shift)
    }

    fn inspect(&mut self, variant: usize) -> Result<Inspection> {
        let declared =
            self.machine.layers.iter().chain(&["spare"]).map(|name| (name.to_string(), "Conv2d".to_owned())).collect();
        // Its parameters are the microseconds of each layer.
        let layers = self.untimed(variant);
        let parameter = |(identity, (owner, millis)): (usize, (&str, f64))| Parameter {
            owner: owner.to_owned(),
            identity,
            elements: (1e3 * millis) as u64,
            fingerprint: None,
        };
        let parameters = self.machine.layers.into_iter().zip(layers).enumerate().map(parameter).collect();
        Ok(Inspection {
            structure: Structure { declared, parameters, ..Structure::default() },
            layers: self.machine.tree().names().iter().map(|name| (name.clone(), 1)).collect(),
            items_per_run: Some(4),
            ..Inspection::default()
        })
    }

    /// Its output is the time of its first layer.
    fn evaluate(&mut self, variant: usize, inputs: Option<Arguments>) -> Result<Evaluation> {
        let first = self.untimed(variant)[0];
        Ok(Evaluation { inputs, outputs: Values::tensor(vec![1], "float32", [first].into_iter()) })
    }

    fn start_warm_up(&mut self, _: WarmUp) -> Result<()> {
        Ok(())
    }

    /// It takes the time of two runs.
    fn finish_warm_up(&mut self) -> Result<WarmedUp> {
        let (instrumentations, run) =
            (vec![Instrumentation::Plain, Instrumentation::Layers], self.timing(0, InputChoice::default(), 1.0).wall);
        self.machine.pass(run + run);
        let solitary = self.machine.cost_of_slices.is_some();
        let pace = self.side.setup.scenario.load.map(|load| run.duration() / load.concurrency as u32);
        let page_faults = Some((self.machine.page_faults)(self.process, self.baseline));
        Ok(WarmedUp {
            settled: true,
            instrumentations,
            typical: Some(run),
            solitary,
            pace,
            page_faults,
            ..WarmedUp::default()
        })
    }

    fn start_keeping_heap(&mut self, _: u64) -> Result<()> {
        self.keeps_heap = true;
        Ok(())
    }

    fn finish_keeping_heap(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn connect_time_slicer(&mut self, _: OwnedFd) -> Result<bool> {
        Ok(true)
    }

    fn sample(&mut self, order: &RunOrder, round: Round) -> Result<Batch> {
        let machine = self.machine;
        interleave(PerSide::alone(self), order, round, &|| machine.now())
    }

    fn start_details(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish_details(&mut self) -> Result<Details> {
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
