//! A model in any libtorch format, with its inputs.

use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use indexmap::{IndexMap, IndexSet};
use tch::{Kind, Tensor};

use super::device::{Device, inference_mode};
use super::ffi::Owned;
use super::format::Format;
use super::inputs::{InputMaker, describe_arguments, kind_of};
use super::model::{Model, Probe, Segment};
use super::observer::{self, RawCall};
use super::value::Value;
use super::{tape, warnings};
use crate::model::{Call, Inspection, LayerTree, Operator};
use crate::profile::{Input, Setup};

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
    inputs: Value,
    /// For each tensor within `inputs`, whether its values are random.
    is_random: Vec<bool>,
    /// What the model expects beside what it got, for errors.
    comparison: String,
    items_per_run: Option<u64>,
    pending: Option<Pending>,
    layers: LayerTree,
    /// The layer of each mark that has been passed.
    owners: Vec<Option<usize>>,
    operators: Vec<Operator>,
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
        let arguments = match &setup.inputs {
            Some(inputs) => {
                inputs.iter().map(|(name, input)| Ok((name.clone(), maker.make(input)?))).collect::<Result<_>>()?
            }
            None => format.own_inputs().and_then(|mut own| maker.adopt(&mut own).map(|()| own))?,
        };
        let comparison = format!("\n  expects  {}\n  got      {}", format.expects(), describe_arguments(&arguments));
        let inputs =
            format.bind(&arguments).map_err(|error| anyhow!("the inputs do not fit: {error:#}{comparison}"))?;
        let is_random = |tensor: &Tensor| maker.random.iter().any(|random| random.data_ptr() == tensor.data_ptr());
        let first_size = |shape: &[i64]| shape.first().map_or(1, |size| *size as u64);
        Ok(Self {
            is_random: inputs.tensors()?.iter().map(is_random).collect(),
            items_per_run: match setup.inputs.as_deref() {
                // A list is a batch, as of images for a detector.
                Some([(_, Input::List(items)), ..]) => Some(items.len() as u64),
                _ => {
                    arguments.first().and_then(|(_, first)| first.describe().shapes().first().copied().map(first_size))
                }
            },
            format,
            device,
            inputs,
            comparison,
            pending: None,
            layers: LayerTree::default(),
            owners: Vec::new(),
            operators: Vec::new(),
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

    fn owner_of(&mut self, mark: i32) -> usize {
        let mark = mark as usize;
        if self.owners.len() <= mark {
            self.owners.resize(mark + 1, None);
        }
        *self.owners[mark].get_or_insert_with(|| {
            let mark = self.format.mark(mark);
            mark.entered.iter().for_each(|name| _ = self.layers.insert(name));
            self.layers.insert(&mark.owner)
        })
    }

    /// The layers that the tape shows running, with their containers, and the calls of each.
    fn layers_on(&mut self, segments: &[tape::Segment]) -> IndexMap<String, u64> {
        let marks = segments.iter().filter(|segment| segment.starts_at_mark);
        let mut ran = LayerTree::default();
        let mut calls = vec![1];
        for mark in marks.map(|segment| self.format.mark(segment.mark as usize)) {
            let entered: Vec<usize> = mark.entered.iter().map(|name| ran.insert(name)).collect();
            ran.insert(&mark.owner);
            calls.resize(ran.names().len(), 0);
            entered.into_iter().for_each(|layer| calls[layer] += 1);
        }
        ran.names().iter().cloned().zip(calls).collect()
    }

    /// Fills in the calls, with only the operators that they use.
    fn record_calls(&mut self, raw: &[RawCall], inspection: &mut Inspection) {
        let mut used = IndexSet::new();
        for call in raw {
            let owner = self.owner_of(call.mark);
            let layer = inspection.layers.get_index_of(&self.layers.names()[owner]).unwrap_or(0);
            let (operator, _) = used.insert_full(call.signature as usize);
            inspection.calls.push(Call { operator, depth: call.depth as usize, layer });
        }
        inspection.operators = used.into_iter().map(|signature| self.operators[signature].clone()).collect();
    }
}

fn run(format: &mut dyn Format, inputs: &Value, probe: Probe, comparison: &str) -> Result<Value> {
    let output = if probe == Probe::Plain {
        format.call(inputs, probe)
    } else {
        tape::mark(0);
        let output = format.call(inputs, probe);
        tape::stop().and(output)
    };
    output.map_err(|error| anyhow!("the model failed: {error:#}{comparison}"))
}

impl Model for TorchModel {
    fn inspect(&mut self) -> Result<Inspection> {
        let _inference_mode = inference_mode()?;
        let inputs = self.inputs.deep_copy()?;
        let tensors = inputs.tensors()?;
        let random = Value::tuple(
            tensors.iter().zip(&self.is_random).filter(|(_, random)| **random).map(|(tensor, _)| Value::tensor(tensor)),
        )?;
        tape::start(&self.device)?;
        let ((output, raw), peak_bytes) = observer::peak_memory(&self.device, || {
            observer::tracing(&random, || run(&mut *self.format, &inputs, Probe::Operators, &self.comparison))
        })?;
        self.synchronize()?;
        let segments = tape::finish()?;
        let layers = self.layers_on(if self.supports(Probe::Layers) { &segments } else { &[] });
        observer::catch_up(&mut self.operators)?;

        let mut inspection = Inspection {
            structure: self.format.structure().clone(),
            layers,
            outputs: output.describe()?,
            items_per_run: self.items_per_run,
            ..Inspection::default()
        };
        // Compiled code calls some operators and inlines the rest, so its trace would mislead.
        if self.supports(Probe::Operators) {
            self.record_calls(&raw, &mut inspection);
            inspection.peak_bytes = Some(peak_bytes);
        }
        let found = warnings::about_run(&inspection, &raw, &output.tensors()?);
        inspection.structure.warnings.extend(found);
        Ok(inspection)
    }

    fn prepare(&mut self, probe: Probe) -> Result<()> {
        self.pending = None;
        let _inference_mode = inference_mode()?;
        // A fresh copy for every run: a model may change its input in place, or a list's length.
        self.pending = Some(Pending { probe, inputs: self.inputs.deep_copy()?, output: None, _inference_mode });
        if probe == Probe::Plain { Ok(()) } else { tape::start(&self.device) }
    }

    fn launch(&mut self) -> Result<()> {
        let pending = self.pending.as_mut().context("no run was prepared")?;
        let mut call = || run(&mut *self.format, &pending.inputs, pending.probe, &self.comparison);
        pending.output = Some(if pending.probe == Probe::Operators { observer::timing(call) } else { call() }?);
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.device.synchronize()
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        if self.pending.take().is_none_or(|pending| pending.probe == Probe::Plain) {
            return Ok(Vec::new());
        }
        observer::catch_up(&mut self.operators)?;
        let segments = tape::finish()?.into_iter().map(|segment| Segment {
            layer: self.owner_of(segment.mark),
            activity: segment.activity(),
            nanos: segment.nanos as f64,
            off_cpu_nanos: segment.off_cpu_nanos as f64,
        });
        Ok(segments.collect())
    }

    fn empty_cache(&self) -> Result<()> {
        self.device.empty_cache()
    }

    fn is_asynchronous(&self) -> bool {
        self.device.asynchronous
    }

    fn supports(&self, probe: Probe) -> bool {
        match probe {
            Probe::Plain => true,
            Probe::Layers => self.format.structure().without_layers.is_none(),
            Probe::Operators => self.format.structure().without_operators.is_none(),
        }
    }

    fn layers(&self) -> &LayerTree {
        &self.layers
    }

    fn operators(&self) -> &[Operator] {
        &self.operators
    }
}
