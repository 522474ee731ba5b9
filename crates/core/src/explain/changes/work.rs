//! Lists what each layer of one model does by itself: the operators that it calls, their times and MACs, and its
//! parameters. The candidate and the baseline each get such a list, and the two are then compared layer by layer.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::count::Counts;
use crate::model::{Inspection, LineTime, Operator, SourceLine, TensorType, lineage};
use crate::protocol::Details;
use crate::quantity::{Nanos, Ratio};
use crate::samples::OperatorTimes;
use crate::util::hash::hash;

/// One call that a layer makes to an operator. Calls that operators make to each other are not listed.
#[derive(Clone, Copy)]
pub struct OperatorCall<'a> {
    /// The call's place in `Inspection::calls`.
    pub index: usize,
    pub operator: &'a Operator,
    /// A hash of the operator's name and arguments, which is the same for equal calls on either side.
    pub signature: u64,
    pub time: Option<Nanos>,
    pub macs: Option<u64>,
}

/// What one layer does and holds, without its children.
#[derive(Default)]
pub struct LayerWork<'a> {
    pub calls: Vec<OperatorCall<'a>>,
    /// How often the layer itself is called in one run.
    pub times_called: u64,
    pub self_time: Option<Nanos>,
    pub params: u64,
    /// A hash of some values of each of the layer's weights.
    pub fingerprints: Vec<u64>,
    /// Whether any of the layer's weights is an input of the graph.
    pub has_weight_inputs: bool,
    /// The slowest lines of its own Python.
    pub lines: &'a [LineTime],
}

/// The work of every layer of one model, which is either the candidate or the baseline.
pub struct ModelWork<'a> {
    pub inspection: &'a Inspection,
    pub layers: HashMap<&'a str, LayerWork<'a>>,
    /// The line of code of each layer, where that is known.
    pub sources: HashMap<&'a str, &'a SourceLine>,
}

impl<'a> OperatorCall<'a> {
    pub fn kind(&self) -> &'a str {
        &self.operator.kind
    }
}

/// Adds up the times of those of `calls` that were timed.
pub fn time_of<'a, 'b: 'a>(calls: impl IntoIterator<Item = &'a OperatorCall<'b>>) -> Nanos {
    calls.into_iter().filter_map(|call| call.time).sum()
}

impl<'a> ModelWork<'a> {
    /// `self_times` has each layer's time without its children's. `details` says how that divides among its operators.
    pub fn new(
        inspection: &'a Inspection,
        counts: &Counts,
        details: &Details,
        self_times: IndexMap<&'a str, Nanos>,
    ) -> Self {
        let mut model = Self { inspection, layers: HashMap::new(), sources: inspection.layer_sources() };
        for (name, times_called) in &inspection.layers {
            model.layers.entry(name).or_default().times_called = *times_called;
        }
        for (name, time) in self_times {
            model.layers.entry(name).or_default().self_time = Some(time);
        }
        for (name, lines) in &inspection.slowest_lines {
            model.layers.entry(name).or_default().lines = lines;
        }
        model.add_weights();
        model.add_calls(counts, details);
        model
    }

    /// Gives each parameter to its owner, or to the nearest layer around the owner if that never ran.
    fn add_weights(&mut self) {
        for parameter in self.inspection.structure.parameters.iter().unique_by(|parameter| parameter.identity) {
            let holder = lineage(&parameter.owner).find(|name| self.layers.contains_key(name));
            if let Some(layer) = holder.and_then(|name| self.layers.get_mut(name)) {
                layer.params += parameter.elements;
                layer.fingerprints.extend(parameter.fingerprint);
            }
        }
        for weight in &self.inspection.weight_inputs {
            if let Some(layer) = self.layers.get_mut(&*weight.layer) {
                layer.has_weight_inputs = true;
            }
        }
    }

    /// Gives each layer its calls. Equal calls within a layer were timed together, so they share their time evenly.
    fn add_calls(&mut self, counts: &Counts, details: &Details) {
        let inspection = self.inspection;
        let times = self.times_by_layer_and_signature(details);
        let signatures = inspection.operators.iter().map(signature).collect_vec();
        let outermost_calls = || inspection.calls.iter().enumerate().filter(|(_, call)| call.depth == 0);
        let repeats = outermost_calls().map(|(_, call)| (call.layer, signatures[call.operator])).counts();
        for (index, call) in outermost_calls() {
            let name = inspection.layer_of(call);
            let signature = signatures[call.operator];
            let layer = self.layers.entry(name).or_default();
            let time_of_all = times.get(&(name, signature)).filter(|_| layer.self_time.is_some());
            layer.calls.push(OperatorCall {
                index,
                operator: &inspection.operators[call.operator],
                signature,
                time: time_of_all.map(|time| *time / Ratio(repeats[&(call.layer, signature)] as f64)),
                macs: counts.of_call(index),
            });
        }
    }

    fn times_by_layer_and_signature<'d>(&self, details: &'d Details) -> HashMap<(&'d str, u64), Nanos> {
        let self_time = |name: &str| self.layers.get(name).and_then(|layer| layer.self_time).unwrap_or_default();
        let operator_times = OperatorTimes::new(details, self_time);
        let signatures = details.operators.iter().map(signature).collect_vec();
        let uses = operator_times.uses();
        uses.filter_map(|(layer, operator, time)| Some(((layer, signatures[operator?]), time)))
            .into_grouping_map()
            .sum()
    }

    /// Returns the layer that made a call. Here and below, a call is given by its place in `Inspection::calls`.
    pub fn layer_of(&self, call: usize) -> &'a str {
        self.inspection.layer_of(&self.inspection.calls[call])
    }

    pub fn kind_of(&self, call: usize) -> &'a str {
        &self.inspection.operators[self.inspection.calls[call].operator].kind
    }

    /// Returns the call's own line of code, or else its layer's.
    pub fn source_of(&self, call: usize) -> Option<&'a SourceLine> {
        self.inspection.calls[call].source.as_ref().or_else(|| self.sources.get(self.layer_of(call)).copied())
    }

    /// Returns the call that gave `consumer` a tensor of this type.
    pub fn producer_of(&self, consumer: usize, tensor: TensorType) -> Option<usize> {
        let Inspection { calls, operators, .. } = self.inspection;
        let returns_the_tensor = |call: &usize| {
            operators[calls[*call].operator].outputs.iter().any(|output| output.tensors().contains(&tensor))
        };
        calls[consumer].producers.iter().copied().find(returns_the_tensor)
    }
}

fn signature(operator: &Operator) -> u64 {
    hash((&operator.name, format!("{:?}", operator.inputs)))
}
