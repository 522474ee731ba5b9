//! Implements the core's `Model` for a Python model. `_worker/model.py` is the other half.
//!
//! Python gets each run ready, and returns a function of no arguments. The timer then covers just that one call.

use anyhow::{Context, Result};
use itertools::Itertools;
use latency_budget_core::backend::inputs::windows;
use latency_budget_core::backend::marks::{Attribution, TapeEntry};
use latency_budget_core::backend::{Activity, Caller, Instrumentation, Model, RunBoundary, Segment, run_warnings};
use latency_budget_core::count::aten::CallSignature;
use latency_budget_core::model::{
    Arguments, Availability, Evaluation, Inspection, LayerTree, ModelKind, Operand, Operator, Structure,
    describe_operands,
};
use latency_budget_core::profile::Setup;
use latency_budget_core::quantity::Nanos;
use latency_budget_core::stats::median;
use serde::Serialize;

use crate::inputs;
use crate::inspection::Findings;
use crate::interpreter::Object;
use crate::recording::{self, describe_mark};

const NO_MEMORY: &str = "tensors' memory is seen only in PyTorch, on a CPU or with CUDA";
const WATCHING_KEEPS_MEMORY: &str = "watching its operators keeps memory too";

/// Compiled code runs this often before it is inspected, so that a recompilation on a later call is counted.
const RUNS_OF_COMPILED_CODE: usize = 3;

/// One thread's runs. The object is a `Runner` of `_worker/runner.py`.
struct Runs {
    runner: Object,
    /// The function that the next run is a call of.
    call: Option<Object>,
    /// What the last run returned. It is kept so that it is freed outside the timer.
    result: Option<Object>,
}

impl Runs {
    fn new(runner: Object) -> Self {
        Self { runner, call: None, result: None }
    }

    fn prepare(&mut self, variant: usize, draw: u64) -> Result<()> {
        self.runner.call("prepare", (variant, windows::start_of(draw))).map(|call| self.call = Some(call))
    }

    fn launch(&mut self, run: fn(&Object) -> Result<Object>) -> Result<()> {
        let result = run(self.call.as_ref().context("no run was prepared")?);
        if result.is_err() {
            self.finish()?;
        }
        result.map(|result| self.result = Some(result)).context("the model failed")
    }

    /// Ends the run, and returns its result.
    fn finish(&mut self) -> Result<Option<Object>> {
        self.runner.call("finish", ()).map(|_| self.result.take())
    }
}

/// Calls a method of the accelerator. On a CPU there is none, and nothing to do.
fn call_on(accelerator: &Option<Object>, method: &str, arguments: impl Serialize) -> Result<()> {
    accelerator.as_ref().map_or(Ok(()), |device| device.call(method, arguments).map(drop))
}

struct PythonCaller {
    runs: Runs,
    accelerator: Option<Object>,
}

impl Caller for PythonCaller {
    fn prepare(&mut self, variant: usize, draw: u64) -> Result<()> {
        self.runs.prepare(variant, draw)
    }

    fn launch(&mut self) -> Result<()> {
        self.runs.launch(Object::run)?;
        call_on(&self.accelerator, "synchronize", ())
    }

    fn finish(&mut self) -> Result<()> {
        self.runs.finish().map(drop)
    }
}

/// A Python model in a worker.
pub struct PythonModel {
    model: Object,
    runs: Runs,
    /// This is `None` on a CPU.
    accelerator: Option<Object>,
    /// This has only what is known without a run, until the model has been inspected.
    structure: Structure,
    variant_count: usize,
    variant: usize,
    draw: u64,
    /// The instrumentation of the run that is between `prepare` and `finish`.
    instrumentation: Instrumentation,
    /// Whether any run's result has been checked yet.
    is_checked: bool,
    attribution: Attribution,
    operators: Vec<Operator>,
    /// The time that PyTorch takes to hand one operator to Python and back, once that has been measured.
    cost_of_watching: Option<Nanos>,
}

impl PythonModel {
    /// Gives a model its inputs. `runtime` names the versions of Python and PyTorch.
    pub fn new(model: Object, setup: &Setup, runtime: String, is_asynchronous: bool) -> Result<Self> {
        let float_types: Vec<Option<String>> = model.ask("input_types", ())?;
        let mut all_inputs = Vec::new();
        for (variant, float_type) in setup.variants().iter().zip(&float_types) {
            let made = float_type.as_ref().map(|float_type| inputs::from_profile(&variant.setup, float_type));
            all_inputs.push(made.transpose().map_err(|error| variant.explain(error))?);
        }
        model.call("set_inputs", (all_inputs,))?;
        let mut structure = Structure {
            format: "python".to_owned(),
            runtime: Some(runtime),
            kind: ModelKind::Python,
            ..Structure::default()
        };
        structure.capabilities.growth_while_instrumented = Availability::Unavailable(WATCHING_KEEPS_MEMORY.to_owned());
        Ok(Self {
            runs: Runs::new(model.share()),
            accelerator: model.call("find_device", ())?.unless_none().filter(|_| is_asynchronous),
            model,
            structure,
            variant_count: float_types.len(),
            variant: 0,
            draw: 0,
            instrumentation: Instrumentation::Plain,
            is_checked: false,
            attribution: Attribution::default(),
            operators: Vec::new(),
            cost_of_watching: None,
        })
    }

    /// Makes a plain run on the first values of the inputs, and returns its result.
    fn run_untimed(&mut self) -> Result<Object> {
        self.runs.prepare(self.variant, 0)?;
        self.runs.launch(Object::run)?;
        let result = self.runs.finish()?.context("the run has no result")?;
        self.model.ask_about::<()>("check_result", &result).map(|()| result)
    }

    fn has_compiled(&self) -> bool {
        self.model.ask("has_compiled", ()).unwrap_or(false)
    }

    /// Adds the operators that Python has seen since this was last called, and returns its object that watches them.
    fn learn_operators(&mut self) -> Result<Option<Object>> {
        let Some(watcher) = self.model.call("operators", ())?.unless_none() else { return Ok(None) };
        let signatures: Vec<CallSignature> = watcher.ask("signatures", (self.operators.len(),))?;
        self.operators.extend(signatures.into_iter().map(Operator::from));
        Ok(Some(watcher))
    }

    /// Makes one run that notes its layers, its operators and its lines.
    fn trace(&mut self) -> Result<(Findings, Vec<TapeEntry>)> {
        self.model.call("find_layers", (self.variant,))?;
        self.runs.prepare(self.variant, 0)?;
        self.model.call("trace", (self.variant,))?;
        recording::rewind(None);
        self.runs.launch(recording::record)?;
        self.runs.finish()?;
        self.learn_operators()?;
        Ok((self.model.ask("findings", (self.variant,))?, recording::read(Vec::new())?))
    }

    /// Takes the median time between the operators of a run that does nothing between them.
    fn measure_cost_of_watching(watcher: &Object) -> Result<Nanos> {
        let run = watcher.call("idle_calls", ())?;
        recording::rewind(None);
        recording::record(&run)?;
        let tape = recording::read(Vec::new())?;
        let gaps = tape.iter().tuple_windows().filter(|(before, _)| before.activity == Activity::Overhead);
        Ok(Nanos(median(&gaps.map(|(_, gap)| gap.time.0).collect_vec())))
    }

    /// Returns the segments of a run that timed its operators. The cost of watching each is taken off the layer's own
    /// code before it.
    fn segments_with_operators(&mut self) -> Result<Vec<Segment>> {
        let Some(watcher) = self.learn_operators()? else { return self.segments_of_layers() };
        let tape = recording::read(watcher.attribute("timed_calls")?.read()?)?;
        let mut segments = self.attribution.segments(&tape, describe_mark);
        let cost = match self.cost_of_watching {
            Some(cost) => cost,
            None => *self.cost_of_watching.insert(Self::measure_cost_of_watching(&watcher)?),
        };
        for index in 1..segments.len() {
            if matches!(segments[index].activity, Activity::Operator(_)) {
                let before = &mut segments[index - 1];
                before.time = before.time.saturating_sub(cost).max(before.off_cpu);
            }
        }
        Ok(segments)
    }

    fn segments_of_layers(&mut self) -> Result<Vec<Segment>> {
        Ok(self.attribution.segments(&recording::read(Vec::new())?, describe_mark))
    }
}

/// Returns the first size of the first tensor, or the length of a list that comes first, as a detector's images do.
fn batch_size(inputs: &[(Option<String>, Operand)]) -> Option<u64> {
    match inputs.first()? {
        (_, Operand::List(items)) => Some(items.len() as u64),
        (_, first) => first.leading_size(),
    }
}

impl Model for PythonModel {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn supports(&self, instrumentation: Instrumentation) -> bool {
        let capabilities = &self.structure.capabilities;
        match instrumentation {
            Instrumentation::Plain => true,
            Instrumentation::Layers => capabilities.layers.are_timed(),
            // Under a dispatch mode, compiled code would run uncompiled.
            Instrumentation::Operators => capabilities.operators.are_timed() && !self.has_compiled(),
        }
    }

    fn inspect(&mut self) -> Result<Inspection> {
        let result = self.run_untimed()?;
        let outputs: Operand = self.model.ask_about("shapes_of", &result)?;
        let is_finite: bool = self.model.ask_about("is_finite", &result)?;
        drop(result);
        if self.has_compiled() {
            (1..RUNS_OF_COMPILED_CODE).try_for_each(|_| self.run_untimed().map(drop))?;
        }
        let peak_bytes: Option<u64> = self.model.ask("peak_bytes", (self.variant,))?;
        let (findings, tape) = self.trace()?;

        let mut structure =
            findings.complete(Structure { parameters: Vec::new(), warnings: Vec::new(), ..self.structure.clone() });
        structure.capabilities.memory = Availability::unless(peak_bytes.is_none().then(|| NO_MEMORY.to_owned()));
        structure.warnings.extend((!is_finite).then(|| run_warnings::NOT_FINITE.to_owned()));
        self.structure.capabilities = structure.capabilities.clone();
        let inputs: Option<Vec<(Option<String>, Operand)>> = self.model.ask("input_shapes", (self.variant,))?;
        Ok(Inspection {
            inputs: inputs.as_deref().map(describe_operands),
            items_per_run: inputs.as_deref().map_or(Some(1), batch_size),
            outputs: Some(outputs).filter(|outputs| !outputs.shapes().is_empty()),
            peak_bytes,
            ..findings.inspection(structure, &tape, &mut self.attribution, &self.operators)
        })
    }

    fn evaluate(&mut self, lent: Option<Arguments>) -> Result<Evaluation> {
        if let Some(lent) = lent {
            self.model.call("borrow_inputs", (self.variant, inputs::from_another_model(lent)?))?;
        }
        let inputs = self.model.ask("inputs_to_lend", (self.variant,))?;
        let result = self.run_untimed()?;
        Ok(Evaluation { inputs, outputs: self.model.ask_about("contents_of", &result)? })
    }

    fn layers(&self) -> &LayerTree {
        &self.attribution.layers
    }

    fn operators(&self) -> &[Operator] {
        &self.operators
    }

    fn choose_variant(&mut self, variant: usize) -> Result<()> {
        self.variant = variant;
        Ok(())
    }

    fn draw_inputs(&mut self, draw: u64) -> Result<()> {
        self.draw = draw;
        Ok(())
    }

    /// A set-up may make its own inputs, so each variant is assumed to have shapes of its own.
    fn variant_shapes(&self) -> Vec<String> {
        (0..self.variant_count).map(|variant| variant.to_string()).collect()
    }

    fn prepare(&mut self, instrumentation: Instrumentation) -> Result<()> {
        self.instrumentation = instrumentation;
        if instrumentation == Instrumentation::Plain {
            return self.runs.prepare(self.variant, self.draw);
        }
        self.model.call("find_layers", (self.variant,))?;
        self.runs.prepare(self.variant, self.draw)?;
        self.model.call("time_layers", (self.variant,))?;
        if instrumentation == Instrumentation::Operators {
            self.model.call("time_operators", (self.variant,))?;
        }
        recording::rewind(self.accelerator.as_ref());
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        self.runs.launch(if self.instrumentation == Instrumentation::Plain { Object::run } else { recording::record })
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        if let Some(result) = self.runs.finish()?.filter(|_| !self.is_checked) {
            self.is_checked = true;
            self.model.ask_about::<()>("check_result", &result)?;
        }
        match self.instrumentation {
            Instrumentation::Plain => Ok(Vec::new()),
            Instrumentation::Layers => self.segments_of_layers(),
            Instrumentation::Operators => self.segments_with_operators(),
        }
    }

    /// The first instrumented run has to find the layers, and the first plain one may have to compile.
    fn compiling_runs(&self) -> usize {
        1
    }

    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
        let caller = |_| {
            let runs = Runs::new(self.model.call("caller", ())?);
            Ok(Box::new(PythonCaller { runs, accelerator: self.accelerator.as_ref().map(Object::share) }) as _)
        };
        (0..count).map(caller).collect()
    }

    fn is_asynchronous(&self) -> bool {
        self.accelerator.is_some()
    }

    fn synchronize(&self) -> Result<()> {
        call_on(&self.accelerator, "synchronize", ())
    }

    fn record_timestamp(&self, boundary: RunBoundary) -> Result<()> {
        let event = usize::from(boundary == RunBoundary::End);
        call_on(&self.accelerator, "record_event", (event,))
    }

    fn time_on_device(&self) -> Result<Option<Nanos>> {
        let Some(device) = &self.accelerator else { return Ok(None) };
        Ok(device.ask::<Vec<f64>>("nanos_between_events", (0, 1))?.pop().map(Nanos))
    }

    fn empty_cache(&self) -> Result<()> {
        call_on(&self.accelerator, "empty_cache", ())
    }
}
