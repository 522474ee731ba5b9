//! A model in any libtorch format, with its inputs.

use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail};
use tch::{Kind, Tensor};

use super::device::{Device, inference_mode};
use super::draws::RandomInput;
use super::export::example_inputs_of;
use super::ffi::Owned;
use super::format::Format;
use super::inputs::{InputMaker, ModelInputs, describe_arguments, kind_of};
use super::value::Value;
use super::watcher::Watcher;
use super::{exchange, observer, tape, warnings};
use crate::backend::marks::{Attribution, layers_on, sources_on};
use crate::backend::routine::Observer;
use crate::backend::{Model, Probe, Segment, scopes};
use crate::model::onnx_file::is_onnx;
use crate::model::{Arguments, Evaluation, Inspection, LayerTree, Operator, Structure, WeightRead};
use crate::profile::{Input, NamedInput, Setup};

/// The run between `prepare` and `finish`.
struct Pending {
    probe: Probe,
    inputs: Value,
    /// Kept until `finish`, so that freeing it is not timed.
    output: Option<Value>,
    _inference_mode: Owned,
}

pub struct TorchModel {
    format: Box<dyn Format>,
    device: Rc<Device>,
    arguments: ModelInputs,
    /// `arguments`, as the format takes them.
    inputs: Value,
    /// For each tensor within `inputs`, whether its values are random.
    is_random: Vec<bool>,
    random: Vec<RandomInput>,
    /// What the model expects beside what it got, for errors.
    comparison: String,
    items_per_run: Option<u64>,
    pending: Option<Pending>,
    /// The format's, with what inspection has found.
    structure: Structure,
    attribution: Attribution,
    watcher: Watcher,
}

impl TorchModel {
    pub(super) fn new(mut format: Box<dyn Format>, setup: &Setup, device: Rc<Device>) -> Result<Self> {
        let mut maker = InputMaker {
            device: device.placement,
            cast: setup.dtype.map(kind_of),
            default_kind: format.float_kind().unwrap_or(Kind::Float),
            random: Vec::new(),
        };
        tch::manual_seed(setup.seed as i64);
        let arguments = arguments_for(&mut *format, setup, &mut maker)?;
        maker.random.iter_mut().try_for_each(RandomInput::lengthen)?;
        let comparison = format!("\n  expects  {}\n  got      {}", format.expects(), describe_arguments(&arguments));
        let inputs =
            format.bind(&arguments).map_err(|error| anyhow!("the inputs do not fit: {error:#}{comparison}"))?;
        let is_random =
            |tensor: &Tensor| maker.random.iter().any(|random| random.tensor.data_ptr() == tensor.data_ptr());
        let first_size = |shape: &[i64]| shape.first().map_or(1, |size| *size as u64);
        Ok(Self {
            is_random: inputs.tensors()?.iter().map(is_random).collect(),
            random: maker.random,
            items_per_run: match setup.inputs.as_deref() {
                // A list is a batch, as of images for a detector.
                Some([(_, Input::List(items)), ..]) => Some(items.len() as u64),
                _ => {
                    arguments.first().and_then(|(_, first)| first.describe().shapes().first().copied().map(first_size))
                }
            },
            structure: format.structure().clone(),
            watcher: Watcher::new(Rc::clone(&device)),
            format,
            device,
            arguments,
            inputs,
            comparison,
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
            layer: self.format.mark(weight.mark as usize).owner,
            owner: self.format.owner_of_weight(weight.address),
        };
        Ok(observer::weights_read()?.into_iter().map(read).collect())
    }
}

/// Those that the ONNX model which this is compared with runs on.
fn inputs_of_onnx(setup: &Setup) -> Option<Vec<NamedInput>> {
    match setup.inputs_from.as_deref().filter(|other| is_onnx(other)) {
        #[cfg(feature = "onnx")]
        Some(model) => {
            Some(crate::backend::onnx::inputs_for(model, setup).ok()?.into_iter().map(|it| (None, it)).collect())
        }
        _ => None,
    }
}

/// The profile's inputs, or else the model's own, or else those of the model that it is compared with.
fn arguments_for(format: &mut dyn Format, setup: &Setup, maker: &mut InputMaker) -> Result<ModelInputs> {
    let mut own = if setup.inputs.is_none() && setup.dimensions.is_empty() { format.own_inputs()? } else { Vec::new() };
    let lent = (own.is_empty() && (setup.inputs.is_none() || !setup.dimensions.is_empty()))
        .then(|| inputs_of_onnx(setup))
        .flatten();
    if let Some(variable) = setup.dimensions.keys().next().filter(|_| lent.is_none()) {
        bail!("`{variable}`, of the `sweep`, changes nothing, since this is not an ONNX model; name it in a shape");
    }
    if let Some(inputs) = lent.as_ref().or(setup.inputs.as_ref()) {
        return inputs.iter().map(|(name, input)| Ok((name.clone(), maker.make(input)?))).collect();
    }
    if let Some(examples) = setup.inputs_from.as_deref().filter(|_| own.is_empty()).and_then(example_inputs_of) {
        (own, maker.cast) = (examples, maker.cast.or(format.float_kind()));
    }
    maker.adopt(&mut own).map(|()| own)
}

fn run(format: &mut dyn Format, inputs: &Value, probe: Probe, comparison: &str) -> Result<Value> {
    format.call(inputs, probe).map_err(|error| anyhow!("the model failed: {error:#}{comparison}"))
}

impl Model for TorchModel {
    fn inspect(&mut self) -> Result<Inspection> {
        self.draw_inputs(0)?;
        let _inference_mode = inference_mode()?;
        let inputs = self.inputs.deep_copy()?;
        let tensors = inputs.tensors()?;
        let random = Value::tuple(
            tensors.iter().zip(&self.is_random).filter(|(_, random)| **random).map(|(tensor, _)| Value::tensor(tensor)),
        )?;
        let is_rust_code = self.structure.is_rust_code;
        let call = || run(&mut *self.format, &inputs, Probe::Operators, &self.comparison);
        let (traced, of_layers) = scopes::with_warnings(|| self.watcher.trace_with(&random, is_rust_code, call));
        let (output, trace, reads_random_input) = traced?;
        self.structure.without_operators = self.structure.without_operators.take().or(trace.incomplete);

        let describe = |mark| self.format.mark(mark);
        let mut inspection = Inspection {
            structure: self.structure.clone(),
            layers: layers_on(if self.supports(Probe::Layers) { &trace.tape } else { &[] }, describe),
            marked_at: sources_on(&trace.tape, describe),
            inputs: Some(describe_arguments(&self.arguments)),
            outputs: Some(output.describe()?),
            items_per_run: self.items_per_run,
            weights_read: if is_rust_code { self.weights_read()? } else { Vec::new() },
            ..Inspection::default()
        };
        // Compiled code calls some operators and inlines the rest, so its trace would mislead.
        if self.supports(Probe::Operators) {
            self.attribution.record_calls(&mut inspection, &trace.calls, self.watcher.operators(), describe);
            for (index, call) in inspection.calls.iter_mut().enumerate().filter(|(_, call)| call.depth == 0) {
                call.source = self.format.source(index, trace.calls[index].site)?;
            }
            inspection.peak_bytes = Some(trace.peak_bytes);
        }
        let found =
            warnings::about_run(&inspection, &reads_random_input, &output.tensors()?).into_iter().chain(of_layers);
        inspection.structure.warnings.extend(found);
        Ok(inspection)
    }

    fn evaluate(&mut self, inputs: Option<Arguments>) -> Result<Evaluation> {
        let _inference_mode = inference_mode()?;
        let adopted = inputs.map(|inputs| exchange::adopt(&self.arguments, inputs)).transpose()?;
        let arguments = adopted.as_ref().unwrap_or(&self.arguments);
        let inputs = Some(exchange::values_of_arguments(arguments)?);
        let bound = self.format.bind(arguments)?.deep_copy()?;
        // For a model that draws random numbers.
        tch::manual_seed(0);
        Ok(Evaluation { inputs, outputs: exchange::values_of(&run(&mut *self.format, &bound, Probe::Plain, "")?)? })
    }

    fn draw_inputs(&mut self, draw: u64) -> Result<()> {
        self.random.iter_mut().try_for_each(|input| input.draw(draw))
    }

    fn prepare(&mut self, probe: Probe) -> Result<()> {
        self.pending = None;
        let _inference_mode = inference_mode()?;
        // A fresh copy for every run: a model may change its input in place, or a list's length.
        self.pending = Some(Pending { probe, inputs: self.inputs.deep_copy()?, output: None, _inference_mode });
        if probe == Probe::Plain { Ok(()) } else { self.watcher.rewind() }
    }

    fn launch(&mut self) -> Result<()> {
        let pending = self.pending.as_mut().context("no run was prepared")?;
        let mut call = || run(&mut *self.format, &pending.inputs, pending.probe, &self.comparison);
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
        if self.pending.take().is_none_or(|pending| pending.probe == Probe::Plain) {
            return Ok(Vec::new());
        }
        Ok(self.attribution.segments(&self.watcher.read()?, |mark| self.format.mark(mark)))
    }

    fn empty_cache(&self) -> Result<()> {
        self.device.empty_cache()
    }

    fn compiling_runs(&self) -> usize {
        self.format.compiling_runs()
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
