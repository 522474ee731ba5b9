//! A model in any libtorch format, with its inputs.

use std::rc::Rc;

use anyhow::{Context, Result};
use latency_budget_core::backend::{Caller, InputLender, Instrumentation, Model, Moment, Ports, Segment};
use latency_budget_core::model::{Arguments, Evaluation, Inspection, LayerTree, Operator, Structure};
use latency_budget_core::profile::{Contents, Setup};
use latency_budget_core::quantity::Nanos;
use tch::Tensor;

use super::device::{Device, inference_mode};
use super::feed::{Bound, failure};
use super::feeding::Feeding;
use super::ffi::Owned;
use super::format::Format;
use super::inputs::describe_arguments;
use super::operator_probes::OperatorProbes;
use super::probes::Probes;
use super::stopwatch::Stopwatch;
use super::value::Value;
use super::{callers, exchange};

/// The run between `prepare` and `finish`.
struct Pending {
    probe: Instrumentation,
    inputs: Value,
    comparison: String,
    /// Kept until `finish`, so that freeing it is not timed.
    output: Option<Value>,
    _inference_mode: Owned,
}

pub struct TorchModel {
    feeding: Feeding,
    keeps_results: bool,
    /// For the numbers that the model draws by itself.
    seed: u64,
    device: Rc<Device>,
    stopwatch: Option<Stopwatch>,
    pending: Option<Pending>,
    probes: Box<dyn Probes>,
}

impl TorchModel {
    pub(super) fn new(
        mut format: Box<dyn Format>,
        setup: &Setup,
        device: Rc<Device>,
        lender: &dyn InputLender,
    ) -> Result<Self> {
        format.finish_loading(setup)?;
        let feeding = Feeding::new(format, setup, &device, lender)?;
        let of_operators =
            || Box::new(OperatorProbes::new(Rc::clone(&device), feeding.format.structure().clone())) as _;
        let probes = feeding.format.probes(setup, &device).unwrap_or_else(of_operators);
        let stopwatch = device.asynchronous.then(|| Stopwatch::on(&device)).transpose()?;
        let (keeps_results, seed) = (setup.scenario.has_state(), setup.runtime_seed());
        Ok(Self { feeding, keeps_results, seed, device, stopwatch, pending: None, probes })
    }

    /// Every tensor that one run returns.
    pub fn outputs(&mut self, probe: Instrumentation) -> Result<Vec<Tensor>> {
        self.prepare(probe)?;
        self.launch()?;
        let outputs = self.pending.as_ref().and_then(|pending| pending.output.as_ref()).context("no run")?.tensors();
        self.synchronize()?;
        self.finish()?;
        outputs
    }
}

fn run(format: &mut dyn Format, inputs: &Value, probe: Instrumentation, comparison: &str) -> Result<Value> {
    format.call(inputs, probe).map_err(|error| failure(error, comparison))
}

impl Model for TorchModel {
    fn choose(&mut self, variant: usize) -> Result<()> {
        self.feeding.choose(variant);
        Ok(())
    }

    fn shapes(&self) -> Vec<String> {
        self.feeding.shapes()
    }

    fn found_contents(&self) -> Option<Vec<Vec<Contents>>> {
        self.feeding.found_contents.clone()
    }

    fn ports(&mut self) -> Option<&mut dyn Ports> {
        Some(&mut self.feeding)
    }

    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
        callers::callers(&mut self.feeding, count)
    }

    fn inspect(&mut self) -> Result<Inspection> {
        self.draw_inputs(0)?;
        let inspection = inference_mode().and_then(|_inference_mode| self.probes.inspect(&mut self.feeding));
        let inspection = inspection.map_err(|failure| self.feeding.explain_failure(failure))?;
        if self.feeding.vary_inputs_if_stateful()? {
            return self.inspect();
        }
        let inputs = Some(describe_arguments(&self.feeding.arguments()));
        Ok(Inspection { inputs, items_per_run: self.feeding.feed().items_per_run, ..inspection })
    }

    fn evaluate(&mut self, inputs: Option<Arguments>) -> Result<Evaluation> {
        let _inference_mode = inference_mode()?;
        let own = self.feeding.arguments();
        let arguments = &inputs.map(|inputs| exchange::adopt(&own, inputs)).transpose()?.unwrap_or(own);
        let inputs = Some(exchange::values_of_arguments(arguments)?);
        let bound = Bound::new(&*self.feeding.format, arguments)?.fresh()?;
        // For a model that draws random numbers.
        tch::manual_seed(0);
        Ok(Evaluation {
            inputs,
            outputs: exchange::values_of(&run(&mut *self.feeding.format, &bound, Instrumentation::Plain, "")?)?,
        })
    }

    fn draw_inputs(&mut self, draw: u64) -> Result<()> {
        tch::manual_seed(self.seed.wrapping_add(draw) as i64);
        self.feeding.draw(draw)
    }

    fn prepare(&mut self, probe: Instrumentation) -> Result<()> {
        self.pending = None;
        let _inference_mode = inference_mode()?;
        if probe != Instrumentation::Plain {
            self.probes.prepare(&self.feeding)?;
        }
        let bound = self.feeding.bound()?;
        let (inputs, comparison) = (bound.fresh()?, bound.comparison.clone());
        self.pending = Some(Pending { probe, inputs, comparison, output: None, _inference_mode });
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        let pending = self.pending.as_mut().context("no run was prepared")?;
        let mut call = || run(&mut *self.feeding.format, &pending.inputs, pending.probe, &pending.comparison);
        let output =
            if pending.probe == Instrumentation::Plain { call() } else { self.probes.record(pending.probe, &mut call) };
        pending.output = Some(output.map_err(|failure| self.feeding.explain_failure(failure))?);
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.device.synchronize()
    }

    fn stamp(&self, moment: Moment) -> Result<()> {
        self.stopwatch.iter().try_for_each(|stopwatch| stopwatch.record(moment))
    }

    fn time_on_device(&self) -> Result<Option<Nanos>> {
        self.stopwatch.as_ref().map(Stopwatch::read).transpose()
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        let Pending { probe, output, .. } = self.pending.take().context("no run was prepared")?;
        self.feeding.result = output.filter(|_| self.keeps_results);
        self.feeding.vary_inputs_if_stateful()?;
        if probe == Instrumentation::Plain {
            return Ok(Vec::new());
        }
        self.probes.segments(&*self.feeding.format, probe)
    }

    fn empty_cache(&self) -> Result<()> {
        self.device.empty_cache()
    }

    fn compiling_runs(&self) -> usize {
        self.feeding.format.compiling_runs()
    }

    fn is_asynchronous(&self) -> bool {
        self.device.asynchronous
    }

    fn structure(&self) -> &Structure {
        self.probes.structure()
    }

    fn layers(&self) -> &LayerTree {
        self.probes.layers()
    }

    fn operators(&self) -> &[Operator] {
        self.probes.operators()
    }
}
