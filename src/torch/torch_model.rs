//! Implements the core's `Model` for a libtorch model of any format.
//!
//! The worker drives a run through `prepare`, `launch` and `finish`, and times only `launch` and the wait for the device.
//! So this file copies the inputs in `prepare`, and frees the output in `finish`. It joins three parts: the model with
//! its inputs, the instrumenter that sees its layers, and the device.

use std::rc::Rc;

use anyhow::{Context, Result};
use latency_budget_core::backend::{Caller, InputLender, Instrumentation, Model, Ports, RunBoundary, Segment};
use latency_budget_core::model::{Arguments, Evaluation, Inspection, LayerTree, Operator, Structure};
use latency_budget_core::profile::{Contents, Setup};
use latency_budget_core::quantity::Nanos;

use super::arguments::describe_arguments;
use super::compiled::KernelInstrumenter;
use super::device::{Device, inference_mode};
use super::ffi::Owned;
use super::format::Format;
use super::inputs::{BoundArguments, ModelWithInputs, run_failure};
use super::instrumenter::Instrumenter;
use super::operator_instrumenter::OperatorInstrumenter;
use super::stopwatch::Stopwatch;
use super::value::Value;
use super::{callers, exchange};

/// The run between `prepare` and `finish`. The fields are dropped in order, so inference mode ends last.
struct PendingRun {
    instrumentation: Instrumentation,
    inputs: Value,
    /// The lines that an error shows about the inputs.
    expected_and_given: String,
    /// The output is kept until `finish`, so that freeing it is not timed.
    output: Option<Value>,
    _inference_mode: Owned,
}

/// A libtorch model that is ready to be measured.
pub struct TorchModel {
    model: ModelWithInputs,
    /// Whether a scenario reads each run's result.
    keeps_results: bool,
    /// This seeds the random numbers that the model draws by itself.
    seed: u64,
    device: Rc<Device>,
    /// An accelerator's runs are also timed by its own clock.
    stopwatch: Option<Stopwatch>,
    pending: Option<PendingRun>,
    instrumenter: Box<dyn Instrumenter>,
}

impl TorchModel {
    pub(super) fn new(
        mut format: Box<dyn Format>,
        setup: &Setup,
        device: Rc<Device>,
        lender: &dyn InputLender,
    ) -> Result<Self> {
        format.finish_loading(setup)?;
        let model = ModelWithInputs::new(format, setup, &device, lender)?;
        let instrumenter: Box<dyn Instrumenter> = match KernelInstrumenter::for_package(&*model.format, setup, &device)
        {
            Some(of_kernels) => Box::new(of_kernels),
            None => Box::new(OperatorInstrumenter::new(Rc::clone(&device), model.format.structure().clone())),
        };
        Ok(Self {
            model,
            keeps_results: setup.scenario.has_state(),
            seed: setup.runtime_seed(),
            stopwatch: device.asynchronous.then(|| Stopwatch::on(&device)).transpose()?,
            device,
            pending: None,
            instrumenter,
        })
    }

    /// Makes one run, and returns every tensor in its result.
    #[cfg(feature = "internals")]
    pub fn outputs(&mut self, instrumentation: Instrumentation) -> Result<Vec<tch::Tensor>> {
        self.prepare(instrumentation)?;
        self.launch()?;
        let outputs = self.pending.as_ref().and_then(|pending| pending.output.as_ref()).context("no run")?.tensors();
        self.synchronize()?;
        self.finish()?;
        outputs
    }
}

fn run(
    format: &mut dyn Format,
    inputs: &Value,
    instrumentation: Instrumentation,
    expected_and_given: &str,
) -> Result<Value> {
    format.call(inputs, instrumentation).map_err(|error| run_failure(error, expected_and_given))
}

impl Model for TorchModel {
    fn choose_variant(&mut self, variant: usize) -> Result<()> {
        self.model.choose(variant);
        Ok(())
    }

    fn variant_shapes(&self) -> Vec<String> {
        self.model.shapes()
    }

    fn found_contents(&self) -> Option<Vec<Vec<Contents>>> {
        self.model.found_contents.clone()
    }

    fn ports(&mut self) -> Option<&mut dyn Ports> {
        Some(&mut self.model)
    }

    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
        callers::callers(&mut self.model, count)
    }

    fn inspect(&mut self) -> Result<Inspection> {
        self.draw_inputs(0)?;
        let inspection = inference_mode().and_then(|_inference_mode| self.instrumenter.inspect(&mut self.model));
        let inspection = inspection.map_err(|failure| self.model.explain_failure(failure))?;
        if self.model.vary_inputs_if_stateful()? {
            // The inputs have changed, so the inspection is made again on those that the timed runs will get.
            return self.inspect();
        }
        let inputs = Some(describe_arguments(&self.model.arguments()));
        Ok(Inspection { inputs, items_per_run: self.model.current_variant().items_per_run, ..inspection })
    }

    fn evaluate(&mut self, inputs: Option<Arguments>) -> Result<Evaluation> {
        let _inference_mode = inference_mode()?;
        let own = self.model.arguments();
        let arguments = match inputs {
            Some(theirs) => exchange::adopt(&own, theirs)?,
            None => own,
        };
        let inputs = Some(exchange::values_of_arguments(&arguments)?);
        let copy = BoundArguments::new(&*self.model.format, &arguments)?.copy_for_run()?;
        // A model that draws random numbers must draw the same ones as the model that it is compared with.
        tch::manual_seed(0);
        let output = run(&mut *self.model.format, &copy, Instrumentation::Plain, "")?;
        Ok(Evaluation { inputs, outputs: exchange::values_of(&output)? })
    }

    fn draw_inputs(&mut self, draw: u64) -> Result<()> {
        tch::manual_seed(self.seed.wrapping_add(draw) as i64);
        self.model.draw(draw)
    }

    fn prepare(&mut self, instrumentation: Instrumentation) -> Result<()> {
        self.pending = None;
        let _inference_mode = inference_mode()?;
        if instrumentation != Instrumentation::Plain {
            self.instrumenter.prepare(&self.model)?;
        }
        let bound = self.model.bound()?;
        let inputs = bound.copy_for_run()?;
        let expected_and_given = bound.comparison.clone();
        self.pending = Some(PendingRun { instrumentation, inputs, expected_and_given, output: None, _inference_mode });
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        let pending = self.pending.as_mut().context("no run was prepared")?;
        let mut call =
            || run(&mut *self.model.format, &pending.inputs, pending.instrumentation, &pending.expected_and_given);
        let output = if pending.instrumentation == Instrumentation::Plain {
            call()
        } else {
            self.instrumenter.record(pending.instrumentation, &mut call)
        };
        pending.output = Some(output.map_err(|failure| self.model.explain_failure(failure))?);
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.device.synchronize()
    }

    fn record_timestamp(&self, moment: RunBoundary) -> Result<()> {
        self.stopwatch.iter().try_for_each(|stopwatch| stopwatch.record(moment))
    }

    fn time_on_device(&self) -> Result<Option<Nanos>> {
        self.stopwatch.as_ref().map(Stopwatch::read).transpose()
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        let PendingRun { instrumentation, output, .. } = self.pending.take().context("no run was prepared")?;
        self.model.result = output.filter(|_| self.keeps_results);
        self.model.vary_inputs_if_stateful()?;
        if instrumentation == Instrumentation::Plain {
            return Ok(Vec::new());
        }
        self.instrumenter.segments(&*self.model.format, instrumentation)
    }

    fn empty_cache(&self) -> Result<()> {
        self.device.empty_cache()
    }

    fn compiling_runs(&self) -> usize {
        self.model.format.compiling_runs()
    }

    fn is_asynchronous(&self) -> bool {
        self.device.asynchronous
    }

    fn structure(&self) -> &Structure {
        self.instrumenter.structure()
    }

    fn layers(&self) -> &LayerTree {
        self.instrumenter.layers()
    }

    fn operators(&self) -> &[Operator] {
        self.instrumenter.operators()
    }
}
