//! An ONNX model in its session, with its inputs.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use latency_budget_core::backend::{Caller, InputLender, Instrumentation, Model, Ports, Segment, run_warnings};
use latency_budget_core::model::{
    Arguments, Availability, Capabilities, Detail, Evaluation, Inspection, LayerTree, Operand, Operator, Structure,
    Values, Visibility,
};
use latency_budget_core::profile::{Contents, Setup};
use latency_budget_core::quantity::Nanos;
use latency_budget_core::stats::median;
use latency_budget_core::system::off_cpu::OffCpuWatch;
use latency_budget_core::system::process::process_cpu_time;
use latency_budget_core::util::display::printable;

use super::feeding::Feeding;
use super::graph::parameters;
use super::probes::{Probes, Source};
use super::runtime::{Api, Feeds, Options, Outputs, Session};
use super::timing::{COLD_RUNS, TooManyEvents};
use super::{file, inputs, warnings};

const NO_MEMORY: &str = "ONNX Runtime plans its own buffers, and does not tell what one run allocates";
const NO_NAMES: &str = "its nodes have no names";
const OWN_FUNCTIONS: &str =
    "it calls functions of its own, whose nodes cannot be followed; save it after onnx.inliner.inline_local_functions";
const ONLY_LAUNCHES: &str = "on a GPU, ONNX Runtime's profiler times the launch of each kernel, and not its work";
const PROFILER_KEEPS_EVENTS: &str = "this release of ONNX Runtime keeps the events of every instrumented run";
/// A shorter run would feel the caches that reading a profile leaves.
const FEELS_A_PROFILE: Nanos = Nanos(2e6);
/// The first of them finds the caches cold, and any may be interrupted.
const PLAIN_RUNS: usize = 5;

/// The run between `prepare` and `finish`.
struct Pending {
    probe: Instrumentation,
    /// Kept until `finish`, so that freeing them is not timed.
    outputs: Outputs,
    /// Of an instrumented run.
    wall: Nanos,
    absences: Vec<Range<Nanos>>,
}

pub struct OnnxModel {
    source: Source,
    device: String,
    session: Arc<Session>,
    feeding: Feeding,
    keeps_outputs: bool,
    probes: Probes,
    /// `None` with a pool of threads, where no wait is ever taken off a run.
    pulse: Option<OffCpuWatch>,
    pending: Option<Pending>,
    structure: Structure,
}

fn typical_plain_run(session: &Session, feeds: &Feeds) -> Result<Nanos> {
    let time_one = |_| {
        let (mut outputs, cpu_before, start) = (feeds.empty_outputs(), process_cpu_time(), Instant::now());
        session.run(feeds, None, &mut outputs)?;
        // A run that waited for a CPU used less of one than the wall clock says.
        Ok(Nanos::from(start.elapsed()).min(process_cpu_time() - cpu_before).0)
    };
    Ok(Nanos(median(&(0..PLAIN_RUNS).map(time_one).collect::<Result<Vec<_>>>()?)))
}

impl OnnxModel {
    pub fn load(path: &Path, setup: &Setup, options: Options, device: &str, lender: &dyn InputLender) -> Result<Self> {
        let source = Source::read(path, setup, options)?;
        let opened = Probes::open(&source).with_context(|| file::cannot_load(path))?;
        Self::new(source, opened, setup, device, lender)
    }

    pub fn new(
        source: Source,
        (probes, session): (Probes, Session),
        setup: &Setup,
        device: &str,
        lender: &dyn InputLender,
    ) -> Result<Self> {
        let feeding = Feeding::new(&source, setup, lender)?;
        let on_a_gpu = source.options.cuda.map(|_| ONLY_LAUNCHES.to_owned());
        let hidden = source.graph.calls_functions.then(|| OWN_FUNCTIONS.to_owned());
        let unnamed = (source.layers.declared.len() == 1).then(|| NO_NAMES.to_owned());
        let mut operators = on_a_gpu.clone().map_or(Visibility::Timed, Visibility::CountedOnly);
        operators.hide_if(hidden.clone());
        let profiler_keeps_events = (!Api::get()?.can_profile_a_run()).then(|| PROFILER_KEEPS_EVENTS.to_owned());
        let capabilities = Capabilities {
            layers: Visibility::unless(on_a_gpu.or(hidden.clone()).or(unnamed)),
            operators,
            parameters: Availability::unless(hidden),
            memory: Availability::Unavailable(NO_MEMORY.to_owned()),
            growth_while_instrumented: Availability::unless(profiler_keeps_events),
        };
        let structure = Structure {
            format: super::FORMAT.to_owned(),
            runtime: Some(format!("ONNX Runtime {}", Api::get()?.version)),
            declared: source.layers.declared.clone(),
            capabilities,
            ..Structure::default()
        };
        let pulse = (source.options.threads == 1).then(OffCpuWatch::new).transpose()?;
        let (device, session, keeps_outputs) = (device.to_owned(), Arc::new(session), setup.scenario.has_state());
        Ok(Self { source, device, session, feeding, keeps_outputs, probes, pulse, pending: None, structure })
    }

    /// Several have their names.
    fn outputs(&self, feeds: &Feeds) -> Result<Values> {
        let mut outputs =
            self.session.run_plainly(feeds).map_err(|error| self.feeding.failure(error))?.read(Detail::Contents)?;
        if outputs.len() == 1 {
            return Ok(outputs.remove(0));
        }
        let named =
            self.source.graph.outputs.iter().zip(&outputs).map(|(name, it)| (printable(name), it.layout.clone()));
        Ok(Values { layout: Operand::Dict(named.collect()), ..Values::list(outputs) })
    }
}

impl Model for OnnxModel {
    fn choose(&mut self, variant: usize) -> Result<()> {
        self.feeding.choose(variant)
    }

    fn shapes(&self) -> Vec<String> {
        self.feeding.shapes()
    }

    fn found_contents(&self) -> Option<Vec<Vec<Contents>>> {
        self.feeding.found_contents()
    }

    fn ports(&mut self) -> Option<&mut dyn Ports> {
        Some(&mut self.feeding)
    }

    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
        (0..count).map(|_| Ok(Box::new(self.feeding.for_another_caller(&self.session)?) as _)).collect()
    }

    fn inspect(&mut self) -> Result<Inspection> {
        self.draw_inputs(0)?;
        let (outputs, source) = (self.outputs(&self.feeding.feeds)?, &self.source);
        let mut inspection = Inspection {
            inputs: Some(self.feeding.describe()),
            items_per_run: self
                .feeding
                .arrays()
                .first()
                .map(|(_, first)| first.shape.first().map_or(1, |size| *size as u64)),
            layers: [(String::new(), 1)].into(),
            may_branch: self.feeding.may_branch(),
            ..Inspection::default()
        };
        if self.structure.capabilities.operators.are_visible() {
            match self.probes.inspect(source, &self.session, &self.feeding.feeds, &self.device, &mut inspection) {
                Err(error) if error.is::<TooManyEvents>() => {
                    self.structure.capabilities.operators = Visibility::Hidden(error.root_cause().to_string())
                }
                result => result?,
            }
        }
        let capabilities = &mut self.structure.capabilities;
        capabilities.layers.hide_if(inspection.structure.capabilities.layers.why_hidden().cloned());
        capabilities.layers.hide_if(capabilities.operators.why_hidden().cloned());
        if !capabilities.layers.are_visible() {
            inspection.layers.truncate(1);
            inspection.calls.iter_mut().for_each(|call| call.layer = 0);
        }
        let mut warnings = inspection.structure.warnings;
        warnings.extend(warnings::about_file(&source.graph, &source.layers));
        warnings.extend(self.feeding.steered_at_random().map(run_warnings::steered_by_random_values));
        let mut numbers = outputs.tensors.iter().flat_map(Values::numbers);
        warnings.extend((!numbers.all(f64::is_finite)).then(|| run_warnings::NOT_FINITE.to_owned()));
        let parameters = parameters(&source.graph, &source.layers, &source.path);
        let structure = Structure { parameters, warnings, ..self.structure.clone() };
        Ok(Inspection { structure, outputs: Some(outputs.layout), ..inspection })
    }

    fn evaluate(&mut self, theirs: Option<Arguments>) -> Result<Evaluation> {
        let adopted = theirs.map(|theirs| inputs::adopt(&inputs::slots(&self.source.graph)?, theirs)).transpose()?;
        let inputs = adopted.as_ref().unwrap_or(self.feeding.arrays());
        Ok(Evaluation {
            inputs: Some(inputs.iter().map(|(name, array)| (Some(name.clone()), array.values())).collect()),
            outputs: self.outputs(&Feeds::new(inputs, &self.source.graph.outputs)?)?,
        })
    }

    fn draw_inputs(&mut self, draw: u64) -> Result<()> {
        self.feeding.draw(draw);
        Ok(())
    }

    fn prepare(&mut self, probe: Instrumentation) -> Result<()> {
        self.pending = None;
        if probe != Instrumentation::Plain {
            self.probes.prepare(&self.source, &self.feeding.feeds)?;
        }
        self.pending = Some(Pending {
            probe,
            outputs: self.feeding.feeds.empty_outputs(),
            wall: Nanos::ZERO,
            absences: Vec::new(),
        });
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        let pending = self.pending.as_mut().context("no run was prepared")?;
        let result = if pending.probe == Instrumentation::Plain {
            self.session.run(&self.feeding.feeds, None, &mut pending.outputs)
        } else {
            let (start, mut run) =
                (Instant::now(), || self.probes.run(&self.session, &self.feeding.feeds, &mut pending.outputs));
            let (result, absences) = match &mut self.pulse {
                Some(pulse) => pulse.during(run),
                None => (run(), Vec::new()),
            };
            (pending.wall, pending.absences) = (start.elapsed().into(), absences);
            result
        };
        result.map_err(|error| self.feeding.failure(error))
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        let Pending { probe, wall, absences, outputs } = self.pending.take().context("no run was prepared")?;
        self.feeding.outputs = Some(outputs).filter(|_| self.keeps_outputs);
        if probe == Instrumentation::Plain {
            return Ok(Vec::new());
        }
        let time_plainly = || typical_plain_run(&self.session, &self.feeding.feeds);
        let segments = self.probes.segments(&self.source, probe, &absences, wall, time_plainly)?;
        if segments.iter().rev().skip(1).map(|kernel| kernel.time - kernel.off_cpu).sum::<Nanos>() < FEELS_A_PROFILE {
            self.session.run_plainly(&self.feeding.feeds)?;
        }
        Ok(segments)
    }

    fn compiling_runs(&self) -> usize {
        COLD_RUNS
    }

    /// A run waits for the device, but the thread's own clock says nothing of it.
    fn is_asynchronous(&self) -> bool {
        self.source.options.cuda.is_some()
    }

    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn layers(&self) -> &LayerTree {
        &self.probes.met.layers
    }

    fn operators(&self) -> &[Operator] {
        &self.probes.met.operators
    }
}
