//! What each layer of one side does by itself.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::count::Counts;
use crate::model::{Inspection, Operator, SourceLine, TensorType, lineage};
use crate::protocol::Details;
use crate::quantity::{Nanos, Ratio};
use crate::samples::OperatorTimes;
use crate::util::hash::hash;

/// An outermost call.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// In `Inspection::calls`.
    pub index: usize,
    pub operator: &'a Operator,
    /// The same for equal calls, on either side.
    pub signature: u64,
    pub time: Option<Nanos>,
    pub macs: Option<u64>,
}

/// A layer without its children.
#[derive(Default)]
pub struct Own<'a> {
    pub steps: Vec<Step<'a>>,
    pub calls: u64,
    pub time: Option<Nanos>,
    pub params: u64,
    pub fingerprints: Vec<u64>,
    /// Whether any of its weights is an input of the graph.
    pub has_weight_inputs: bool,
}

pub struct Side<'a> {
    pub inspection: &'a Inspection,
    pub layers: HashMap<&'a str, Own<'a>>,
    pub sources: HashMap<&'a str, &'a SourceLine>,
}

fn signature(operator: &Operator) -> u64 {
    hash((&operator.name, format!("{:?}", operator.inputs)))
}

impl<'a> Side<'a> {
    /// `self_times` are each layer's, without its children's.
    pub fn new(
        inspection: &'a Inspection,
        counts: &Counts,
        details: &Details,
        self_times: IndexMap<&'a str, Nanos>,
    ) -> Self {
        let called =
            inspection.layers.iter().map(|(name, calls)| (name.as_str(), Own { calls: *calls, ..Own::default() }));
        let mut layers: HashMap<&str, Own> = called.collect();
        for (name, time) in self_times {
            layers.entry(name).or_default().time = Some(time);
        }
        for parameter in inspection.structure.parameters.iter().unique_by(|parameter| parameter.identity) {
            let mut holders = lineage(&parameter.owner);
            if let Some(own) = holders.find(|it| layers.contains_key(it)).and_then(|it| layers.get_mut(it)) {
                own.params += parameter.elements;
                own.fingerprints.extend(parameter.fingerprint);
            }
        }
        for weight in &inspection.weight_inputs {
            layers.get_mut(&*weight.layer).into_iter().for_each(|own| own.has_weight_inputs = true);
        }
        let watched = OperatorTimes::new(details, |name| layers.get(name).and_then(|own| own.time).unwrap_or_default());
        let signatures = details.operators.iter().map(signature).collect_vec();
        let times = watched.uses().filter_map(|(layer, operator, time)| Some(((layer, signatures[operator?]), time)));
        let times: HashMap<(&str, u64), Nanos> = times.into_grouping_map().sum();

        let signatures = inspection.operators.iter().map(signature).collect_vec();
        let outermost = || inspection.calls.iter().enumerate().filter(|(_, call)| call.depth == 0);
        let repeats = outermost().map(|(_, call)| (call.layer, signatures[call.operator])).counts();
        for (index, call) in outermost() {
            let (layer, signature) = (inspection.layer_of(call), signatures[call.operator]);
            let time = times.get(&(layer, signature)).map(|all| *all / Ratio(repeats[&(call.layer, signature)] as f64));
            let (operator, own) = (&inspection.operators[call.operator], layers.entry(layer).or_default());
            let time = time.filter(|_| own.time.is_some());
            own.steps.push(Step { index, operator, signature, time, macs: counts.of_call(index) });
        }
        Self { inspection, layers, sources: inspection.layer_sources() }
    }

    pub fn layer_of(&self, call: usize) -> &'a str {
        self.inspection.layer_of(&self.inspection.calls[call])
    }

    /// The call's own line, or else its layer's.
    pub fn source_of(&self, call: usize) -> Option<&'a SourceLine> {
        self.inspection.calls[call].source.as_ref().or_else(|| self.sources.get(self.layer_of(call)).copied())
    }

    /// The call that gave `consumer` this tensor.
    pub fn producer_of(&self, consumer: usize, tensor: TensorType) -> Option<usize> {
        let (calls, operators) = (&self.inspection.calls, &self.inspection.operators);
        let returns_it =
            |call: &usize| operators[calls[*call].operator].outputs.iter().any(|it| it.tensors().contains(&tensor));
        calls[consumer].producers.iter().copied().find(returns_it)
    }
}

pub fn time_of<'a, 'b: 'a>(steps: impl IntoIterator<Item = &'a Step<'b>>) -> Nanos {
    steps.into_iter().filter_map(|step| step.time).sum()
}
