//! A model in any libtorch format, with its inputs.

use std::rc::Rc;

use anyhow::{Context, Result};
use tch::Tensor;

use super::device::{Device, inference_mode};
use super::feed::{Bound, failure};
use super::feeding::Feeding;
use super::ffi::Owned;
use super::format::Format;
use super::inputs::describe_arguments;
use super::value::Value;
use super::watcher::Watcher;
use super::{callers, exchange, observer, tape, warnings};
use crate::backend::marks::{Attribution, layers_on, sources_on};
use crate::backend::routine::Observer;
use crate::backend::{Caller, Model, Ports, Probe, Segment, scopes};
use crate::model::{Arguments, Evaluation, Inspection, LayerTree, Operator, Structure, WeightRead};
use crate::profile::Setup;

/// The run between `prepare` and `finish`.
struct Pending {
    probe: Probe,
    inputs: Value,
    comparison: String,
    /// Kept until `finish`, so that freeing it is not timed.
    output: Option<Value>,
    _inference_mode: Owned,
}

pub struct TorchModel {
    feeding: Feeding,
    keeps_results: bool,
    device: Rc<Device>,
    pending: Option<Pending>,
    /// The format's, with what inspection has found.
    structure: Structure,
    attribution: Attribution,
    watcher: Watcher,
}

impl TorchModel {
    pub(super) fn new(format: Box<dyn Format>, setup: &Setup, device: Rc<Device>) -> Result<Self> {
        Ok(Self {
            structure: format.structure().clone(),
            feeding: Feeding::new(format, setup, device.placement)?,
            keeps_results: setup.scenario.has_state(),
            watcher: Watcher::new(Rc::clone(&device)),
            device,
            pending: None,
            attribution: Attribution::default(),
        })
    }

    /// Every tensor that one run returns.
    pub fn outputs(&mut self, probe: Probe) -> Result<Vec<Tensor>> {
        self.prepare(probe)?;
        self.launch()?;
        let outputs = self.pending.as_ref().and_then(|pending| pending.output.as_ref()).context("no run")?.tensors();
        self.synchronize()?;
        self.finish()?;
        outputs
    }

    fn weights_read(&self) -> Result<Vec<WeightRead>> {
        let read = |weight: observer::RawWeight| WeightRead {
            layer: self.feeding.format.mark(weight.mark as usize).owner,
            owner: self.feeding.format.owner_of_weight(weight.address),
        };
        Ok(observer::weights_read()?.into_iter().map(read).collect())
    }
}

fn run(format: &mut dyn Format, inputs: &Value, probe: Probe, comparison: &str) -> Result<Value> {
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

    fn ports(&mut self) -> Option<&mut dyn Ports> {
        Some(&mut self.feeding)
    }

    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
        callers::callers(&mut self.feeding, count)
    }

    fn inspect(&mut self) -> Result<Inspection> {
        self.draw_inputs(0)?;
        let _inference_mode = inference_mode()?;
        let Bound { inputs, comparison } = self.feeding.bound()?;
        let (originals, inputs, comparison) = (inputs.tensors()?, inputs.deep_copy()?, comparison.clone());
        let copies = inputs.tensors()?.into_iter().zip(originals);
        let random = copies.filter(|(_, original)| self.feeding.feed().is_random(original));
        let random = Value::tuple(random.map(|(copy, _)| Value::tensor(&copy)))?;
        let is_rust_code = self.structure.is_rust_code;
        let call = || run(&mut *self.feeding.format, &inputs, Probe::Operators, &comparison);
        let (traced, of_layers) = scopes::with_warnings(|| self.watcher.trace_with(&random, is_rust_code, call));
        let (output, trace, reads_random_input) = traced?;
        self.structure.without_operators = self.structure.without_operators.take().or(trace.incomplete);

        let describe = |mark| self.feeding.format.mark(mark);
        let mut inspection = Inspection {
            structure: self.structure.clone(),
            layers: layers_on(if self.supports(Probe::Layers) { &trace.tape } else { &[] }, describe),
            marked_at: sources_on(&trace.tape, describe),
            inputs: Some(describe_arguments(&self.feeding.arguments())),
            outputs: Some(output.describe()?),
            items_per_run: self.feeding.feed().items_per_run,
            weights_read: if is_rust_code { self.weights_read()? } else { Vec::new() },
            ..Inspection::default()
        };
        // Compiled code calls some operators and inlines the rest, so its trace would mislead.
        if self.supports(Probe::Operators) {
            self.attribution.record_calls(&mut inspection, &trace.calls, self.watcher.operators(), describe);
            for (index, call) in inspection.calls.iter_mut().enumerate().filter(|(_, call)| call.depth == 0) {
                call.source = self.feeding.format.source(index, trace.calls[index].site)?;
            }
            inspection.peak_bytes = Some(trace.peak_bytes);
        }
        let found =
            warnings::about_run(&inspection, &reads_random_input, &output.tensors()?).into_iter().chain(of_layers);
        inspection.structure.warnings.extend(found);
        inspection.may_branch = is_rust_code || warnings::may_branch(&inspection);
        Ok(inspection)
    }

    fn evaluate(&mut self, inputs: Option<Arguments>) -> Result<Evaluation> {
        let _inference_mode = inference_mode()?;
        let own = self.feeding.arguments();
        let arguments = &inputs.map(|inputs| exchange::adopt(&own, inputs)).transpose()?.unwrap_or(own);
        let inputs = Some(exchange::values_of_arguments(arguments)?);
        let bound = self.feeding.format.bind(arguments)?.deep_copy()?;
        // For a model that draws random numbers.
        tch::manual_seed(0);
        Ok(Evaluation {
            inputs,
            outputs: exchange::values_of(&run(&mut *self.feeding.format, &bound, Probe::Plain, "")?)?,
        })
    }

    fn draw_inputs(&mut self, draw: u64) -> Result<()> {
        self.feeding.draw(draw)
    }

    fn prepare(&mut self, probe: Probe) -> Result<()> {
        self.pending = None;
        let _inference_mode = inference_mode()?;
        // A fresh copy for every run: a model may change its input in place, or a list's length.
        let Bound { inputs, comparison } = self.feeding.bound()?;
        self.pending = Some(Pending {
            probe,
            inputs: inputs.deep_copy()?,
            comparison: comparison.clone(),
            output: None,
            _inference_mode,
        });
        if probe == Probe::Plain { Ok(()) } else { self.watcher.rewind() }
    }

    fn launch(&mut self) -> Result<()> {
        let pending = self.pending.as_mut().context("no run was prepared")?;
        let mut call = || run(&mut *self.feeding.format, &pending.inputs, pending.probe, &pending.comparison);
        pending.output = Some(match pending.probe {
            Probe::Plain => call(),
            Probe::Layers => tape::record(call),
            Probe::Operators => observer::timing(|| tape::record(call)),
        }?);
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.device.synchronize()
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        let Pending { probe, output, .. } = self.pending.take().context("no run was prepared")?;
        self.feeding.result = output.filter(|_| self.keeps_results);
        if probe == Probe::Plain {
            return Ok(Vec::new());
        }
        Ok(self.attribution.segments(&self.watcher.read()?, |mark| self.feeding.format.mark(mark)))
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
        &self.structure
    }

    fn layers(&self) -> &LayerTree {
        &self.attribution.layers
    }

    fn operators(&self) -> &[Operator] {
        self.watcher.operators()
    }
}
