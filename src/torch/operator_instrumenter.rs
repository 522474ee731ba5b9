//! Sees and times the layers and operators of a model whose operators go through libtorch's dispatcher.
//!
//! That is every format but an AOTInductor package. During an instrumented run the model records a mark whenever the
//! layer changes, and libtorch reports each operator that it calls. This file turns those records into an inspection or
//! into timed segments.

use std::rc::Rc;

use anyhow::Result;
use latency_budget_core::backend::marks::{Attribution, layers_on, sources_on};
use latency_budget_core::backend::routine::OperatorObserver;
use latency_budget_core::backend::{Instrumentation, Segment, scopes};
use latency_budget_core::model::{Inspection, LayerTree, Operator, Structure, WeightRead};

use super::device::Device;
use super::format::Format;
use super::inputs::{
    BoundArguments, FollowedInputs, ModelWithInputs, VariantInputs, ask_for_missing_values, run_failure,
};
use super::instrumenter::Instrumenter;
use super::run_recorder::RunRecorder;
use super::value::Value;
use super::{observer, tape, warnings};

/// The instrumenter for a model whose operators go through the dispatcher.
pub struct OperatorInstrumenter {
    structure: Structure,
    /// This assigns calls and times to layers.
    attribution: Attribution,
    /// This collects the marks and the operator calls of a run.
    run_recorder: RunRecorder,
}

/// Returns the layer that read each weight in the last trace, with the layer that holds that weight.
fn weights_read(format: &dyn Format) -> Result<Vec<WeightRead>> {
    let read = |weight: observer::RawWeight| WeightRead {
        layer: format.mark(weight.mark as usize).owner,
        owner: format.owner_of_weight(weight.address),
    };
    Ok(observer::weights_read()?.into_iter().map(read).collect())
}

impl OperatorInstrumenter {
    pub fn new(device: Rc<Device>, structure: Structure) -> Self {
        Self { structure, attribution: Attribution::default(), run_recorder: RunRecorder::new(device) }
    }

    /// Traces one run. Returns its inspection, its output, and the format's number for the place that made each call.
    pub fn trace(
        &mut self,
        format: &mut dyn Format,
        bound: &BoundArguments,
        variant: &VariantInputs,
    ) -> Result<(Inspection, Value, Vec<Option<usize>>)> {
        let followed = FollowedInputs::new(bound, variant)?;
        let mut structure = format.structure().clone();
        let is_code = structure.kind.is_code();
        let call = || {
            format
                .call(&followed.inputs, Instrumentation::Operators)
                .map_err(|error| run_failure(error, &bound.comparison))
        };
        let to_follow = followed.to_follow()?;
        let (traced, layer_warnings) =
            scopes::with_warnings(|| self.run_recorder.trace_with(&to_follow, is_code, call));
        let (output, trace) = traced?;

        let findings = followed.findings(self.run_recorder.operators())?;
        ask_for_missing_values(variant, &findings)?;
        let mut random = variant.generated.iter().zip(&findings).filter(|(generated, _)| generated.is_random);
        let steered_at_random = random.find_map(|(_, findings)| findings.steers.as_deref());

        // A trace that missed some operators hides them from every later run too.
        self.structure.capabilities.operators.hide_if(trace.incomplete);
        structure.capabilities.operators.clone_from(&self.structure.capabilities.operators);

        let describe = |mark| format.mark(mark);
        let mut inspection = Inspection {
            layers: layers_on(if structure.capabilities.layers.are_visible() { &trace.tape } else { &[] }, describe),
            structure,
            marked_at: sources_on(&trace.tape, describe),
            outputs: Some(output.describe()?),
            weights_read: if is_code { weights_read(format)? } else { Vec::new() },
            ..Inspection::default()
        };
        // Compiled code calls some operators and inlines the rest, so its trace would mislead.
        if inspection.structure.capabilities.operators.are_visible() {
            self.attribution.record_calls(&mut inspection, &trace.calls, self.run_recorder.operators(), describe);
            for (index, call) in inspection.calls.iter_mut().enumerate().filter(|(_, call)| call.depth == 0) {
                call.source = format.source(index, trace.calls[index].site)?;
            }
            inspection.peak_bytes = Some(trace.peak_bytes);
        }

        let run_warnings =
            warnings::about_run(&inspection, steered_at_random, &output.tensors()?).into_iter().chain(layer_warnings);
        inspection.structure.warnings.extend(run_warnings);
        inspection.may_branch = is_code || warnings::may_branch(&inspection);
        Ok((inspection, output, trace.calls.iter().map(|call| call.site).collect()))
    }
}

impl Instrumenter for OperatorInstrumenter {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn inspect(&mut self, model: &mut ModelWithInputs) -> Result<Inspection> {
        let bound = BoundArguments::new(&*model.format, &model.arguments())?;
        let variant = model.current_variant().shallow_clone();
        self.trace(&mut *model.format, &bound, &variant).map(|(inspection, ..)| inspection)
    }

    fn prepare(&mut self, _: &ModelWithInputs) -> Result<()> {
        self.run_recorder.rewind()
    }

    fn record(&self, instrumentation: Instrumentation, run: &mut dyn FnMut() -> Result<Value>) -> Result<Value> {
        if instrumentation == Instrumentation::Operators {
            observer::timing(|| tape::record(run))
        } else {
            tape::record(run)
        }
    }

    fn segments(&mut self, format: &dyn Format, _: Instrumentation) -> Result<Vec<Segment>> {
        Ok(self.attribution.segments(&self.run_recorder.read()?, |mark| format.mark(mark)))
    }

    fn layers(&self) -> &LayerTree {
        &self.attribution.layers
    }

    fn operators(&self) -> &[Operator] {
        self.run_recorder.operators()
    }
}
