//! Implements the core's `Model` for an ONNX file that has been loaded in a session of ONNX Runtime. A plain run is one
//! call of the session. The inputs are left to the module `inputs`, and all that concerns layers and operators is left to the
//! [`Instrumenter`].

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use latency_budget_core::backend::{
    Activity, Caller, InputLender, Instrumentation, Model, Ports, Segment, run_warnings,
};
use latency_budget_core::formats::onnx::FORMAT;
use latency_budget_core::model::{
    Arguments, Availability, Capabilities, Detail, Evaluation, Inspection, LayerTree, Operand, Operator, Structure,
    Values, Visibility,
};
use latency_budget_core::profile::{Contents, Setup};
use latency_budget_core::quantity::Nanos;
use latency_budget_core::stats::median;
use latency_budget_core::system::cpu_usage::process_cpu_time;
use latency_budget_core::system::off_cpu::OffCpuWatch;
use latency_budget_core::util::display::printable;

use crate::analysis::parameters;
use crate::inputs::feeder::InputFeeder;
use crate::instrumenter::Instrumenter;
use crate::model_file::ModelFile;
use crate::runtime::{Api, Feeds, Outputs, Session};
use crate::timing::{COLD_RUNS, ProfilerError, RunClock};
use crate::{inputs, warnings};

// These are the reasons that the user is given for what cannot be measured.
const NO_MEMORY: &str = "ONNX Runtime plans its own buffers, and does not tell what one run allocates";
const NO_NAMES: &str = "its nodes have no names";
const OWN_FUNCTIONS: &str =
    "it calls functions of its own, whose nodes cannot be followed; save it after onnx.inliner.inline_local_functions";
const ONLY_LAUNCHES: &str = "on a GPU, ONNX Runtime's profiler times the launch of each kernel, and not its work";
const PROFILER_KEEPS_EVENTS: &str = "this release of ONNX Runtime keeps the events of every instrumented run";

/// Reading the profiler's output displaces the model from the CPU's caches. A model whose run is shorter than this
/// would be noticeably slower in its next run, so it is given an untimed run first.
const SHORT_RUN: Nanos = Nanos(2e6);
/// The number of runs whose median is a typical plain run. The first finds the caches cold, and any may be interrupted.
const PLAIN_RUNS: usize = 5;

/// The run that is between `prepare` and `finish`.
struct PendingRun {
    instrumentation: Instrumentation,
    /// The outputs are kept until `finish`, so that freeing them is not timed.
    outputs: Outputs,
    /// This is filled in only for an instrumented run.
    clock: RunClock,
}

/// An ONNX model in a worker.
pub struct OnnxModel {
    file: ModelFile,
    device: String,
    /// The callers of a profile with `load` share the session.
    session: Arc<Session>,
    feeder: InputFeeder,
    /// Whether a run's outputs are kept after `finish`, because the next run's inputs are made from them.
    keeps_outputs: bool,
    instrumenter: Instrumenter,
    /// This is `None` if the model has a pool of threads, since no wait for a CPU is then subtracted from a run.
    off_cpu_watch: Option<OffCpuWatch>,
    pending: Option<PendingRun>,
    structure: Structure,
}

/// Returns what can be measured of a model besides its total time, as far as is known before it has run.
fn capabilities(file: &ModelFile) -> Result<Capabilities> {
    let on_a_gpu = file.options.cuda.map(|_| ONLY_LAUNCHES.to_owned());
    let has_functions = file.graph.calls_functions.then(|| OWN_FUNCTIONS.to_owned());
    // The whole model is always declared as a layer.
    let has_no_layers = (file.layers.declared.len() == 1).then(|| NO_NAMES.to_owned());
    let profiler_keeps_events = (!Api::get()?.can_profile_a_run()).then(|| PROFILER_KEEPS_EVENTS.to_owned());

    let mut operators = on_a_gpu.clone().map_or(Visibility::Timed, Visibility::CountedOnly);
    operators.hide_if(has_functions.clone());
    Ok(Capabilities {
        layers: Visibility::unless(on_a_gpu.or(has_functions.clone()).or(has_no_layers)),
        operators,
        parameters: Availability::unless(has_functions),
        memory: Availability::Unavailable(NO_MEMORY.to_owned()),
        growth_while_instrumented: Availability::unless(profiler_keeps_events),
    })
}

/// Returns the median time of a few plain runs.
fn typical_plain_run(session: &Session, feeds: &Feeds) -> Result<Nanos> {
    let mut times = Vec::new();
    for _ in 0..PLAIN_RUNS {
        let mut outputs = feeds.empty_outputs();
        let cpu_before = process_cpu_time();
        let start = Instant::now();
        session.run(feeds, None, &mut outputs)?;
        // If the run had to wait for a CPU, its CPU time is the better measure.
        times.push(Nanos::from(start.elapsed()).min(process_cpu_time() - cpu_before).0);
    }
    Ok(Nanos(median(&times)))
}

impl OnnxModel {
    /// Makes the model's inputs. `session` has already loaded `file`.
    pub fn new(
        file: ModelFile,
        session: Session,
        instrumenter: Instrumenter,
        setup: &Setup,
        device: &str,
        lender: &dyn InputLender,
    ) -> Result<Self> {
        let feeder = InputFeeder::new(&file, setup, lender)?;
        let structure = Structure {
            format: FORMAT.to_owned(),
            runtime: Some(format!("ONNX Runtime {}", Api::get()?.version)),
            declared: file.layers.declared.clone(),
            capabilities: capabilities(&file)?,
            ..Structure::default()
        };
        let off_cpu_watch = (file.options.threads == 1).then(OffCpuWatch::new).transpose()?;
        Ok(Self {
            file,
            device: device.to_owned(),
            session: Arc::new(session),
            feeder,
            keeps_outputs: setup.scenario.has_state(),
            instrumenter,
            off_cpu_watch,
            pending: None,
            structure,
        })
    }

    /// Makes an untimed run, and reads its outputs. Several outputs become a dictionary by their names.
    fn run_for_outputs(&self, feeds: &Feeds) -> Result<Values> {
        let outputs = self.session.run_plainly(feeds).map_err(|error| self.feeder.failure(error))?;
        let mut outputs = outputs.read(Detail::Contents)?;
        if outputs.len() == 1 {
            return Ok(outputs.remove(0));
        }
        let named = self.file.graph.outputs.iter().zip(&outputs);
        let layout = Operand::Dict(named.map(|(name, output)| (printable(name), output.layout.clone())).collect());
        Ok(Values { layout, ..Values::list(outputs) })
    }

    /// Returns the batch size, which is taken to be the first dimension of the first input.
    fn items_per_run(&self) -> Option<u64> {
        let (_, first_input) = self.feeder.arrays().first()?;
        Some(first_input.shape.first().map_or(1, |size| *size as u64))
    }

    /// Fills in the layers and the operator calls from a profiled run. If that run shows that they cannot be measured
    /// after all, the model's capabilities are narrowed.
    fn inspect_layers_and_operators(&mut self, inspection: &mut Inspection) -> Result<()> {
        let capabilities = &mut self.structure.capabilities;
        if capabilities.operators.are_visible() {
            match self.instrumenter.inspect(&self.file, &self.session, &self.feeder.feeds, &self.device, inspection) {
                Ok(()) => {}
                Err(reason @ ProfilerError::TooManyEvents) => {
                    capabilities.operators = Visibility::Hidden(reason.to_string())
                }
                Err(ProfilerError::Failed(error)) => return Err(error),
            }
        }
        capabilities.layers.hide_if(inspection.structure.capabilities.layers.why_hidden().cloned());
        capabilities.layers.hide_if(capabilities.operators.why_hidden().cloned());
        if !capabilities.layers.are_visible() {
            // Only the first layer is left, which is the whole model.
            inspection.layers.truncate(1);
            inspection.calls.iter_mut().for_each(|call| call.layer = 0);
        }
        Ok(())
    }
}

impl Model for OnnxModel {
    fn choose_variant(&mut self, variant: usize) -> Result<()> {
        self.feeder.choose(variant)
    }

    fn variant_shapes(&self) -> Vec<String> {
        self.feeder.shapes()
    }

    fn found_contents(&self) -> Option<Vec<Vec<Contents>>> {
        self.feeder.found_contents()
    }

    fn ports(&mut self) -> Option<&mut dyn Ports> {
        Some(&mut self.feeder)
    }

    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
        (0..count).map(|_| Ok(Box::new(self.feeder.for_another_caller(&self.session)?) as _)).collect()
    }

    fn inspect(&mut self) -> Result<Inspection> {
        self.draw_inputs(0)?;
        let outputs = self.run_for_outputs(&self.feeder.feeds)?;
        let mut inspection = Inspection {
            inputs: Some(self.feeder.describe()),
            items_per_run: self.items_per_run(),
            layers: [(String::new(), 1)].into(),
            may_branch: self.feeder.may_branch(),
            ..Inspection::default()
        };
        self.inspect_layers_and_operators(&mut inspection)?;

        let ModelFile { graph, layers, path, .. } = &self.file;
        let mut warnings = inspection.structure.warnings;
        warnings.extend(warnings::about_file(graph, layers));
        warnings.extend(self.feeder.steered_at_random().map(run_warnings::steered_by_random_values));
        if !outputs.tensors.iter().flat_map(Values::numbers).all(f64::is_finite) {
            warnings.push(run_warnings::NOT_FINITE.to_owned());
        }
        let structure = Structure { parameters: parameters(graph, layers, path), warnings, ..self.structure.clone() };
        Ok(Inspection { structure, outputs: Some(outputs.layout), ..inspection })
    }

    fn evaluate(&mut self, theirs: Option<Arguments>) -> Result<Evaluation> {
        let adopted =
            theirs.map(|theirs| inputs::adopt(&inputs::declared_inputs(&self.file.graph)?, theirs)).transpose()?;
        let inputs = adopted.as_ref().unwrap_or(self.feeder.arrays());
        Ok(Evaluation {
            inputs: Some(inputs.iter().map(|(name, array)| (Some(name.clone()), array.values())).collect()),
            outputs: self.run_for_outputs(&Feeds::new(inputs, &self.file.graph.outputs)?)?,
        })
    }

    fn draw_inputs(&mut self, draw: u64) -> Result<()> {
        self.feeder.draw(draw);
        Ok(())
    }

    fn prepare(&mut self, instrumentation: Instrumentation) -> Result<()> {
        self.pending = None;
        if instrumentation != Instrumentation::Plain {
            self.instrumenter.prepare(&self.file, &self.feeder.feeds)?;
        }
        let outputs = self.feeder.feeds.empty_outputs();
        self.pending = Some(PendingRun { instrumentation, outputs, clock: RunClock::default() });
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        let pending = self.pending.as_mut().context("no run was prepared")?;
        let result = if pending.instrumentation == Instrumentation::Plain {
            self.session.run(&self.feeder.feeds, None, &mut pending.outputs)
        } else {
            let start = Instant::now();
            let mut run = || self.instrumenter.run(&self.session, &self.feeder.feeds, &mut pending.outputs);
            let (result, waits) = match &mut self.off_cpu_watch {
                Some(watch) => watch.during(run),
                None => (run(), Vec::new()),
            };
            pending.clock = RunClock { wall: start.elapsed().into(), waits };
            result
        };
        result.map_err(|error| self.feeder.failure(error))
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        let PendingRun { instrumentation, outputs, clock } = self.pending.take().context("no run was prepared")?;
        self.feeder.outputs = Some(outputs).filter(|_| self.keeps_outputs);
        if instrumentation == Instrumentation::Plain {
            return Ok(Vec::new());
        }
        let time_plainly = || typical_plain_run(&self.session, &self.feeder.feeds);
        let segments = self.instrumenter.segments(&self.file, instrumentation, &clock, time_plainly)?;

        let of_kernels = segments.iter().filter(|segment| segment.activity != Activity::Profiler);
        if of_kernels.map(|segment| segment.time - segment.off_cpu).sum::<Nanos>() < SHORT_RUN {
            self.session.run_plainly(&self.feeder.feeds)?;
        }
        Ok(segments)
    }

    fn compiling_runs(&self) -> usize {
        COLD_RUNS
    }

    /// A run on a GPU waits for the device, but the thread's own CPU time says nothing about the device's work.
    fn is_asynchronous(&self) -> bool {
        self.file.options.cuda.is_some()
    }

    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn layers(&self) -> &LayerTree {
        &self.instrumenter.seen.layers
    }

    fn operators(&self) -> &[Operator] {
        &self.instrumenter.seen.operators
    }
}
