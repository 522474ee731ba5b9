//! Fills in a model's `Inspection` from one profiled run. The inspection lists every operator call with its layer, its
//! shapes and its MACs, and says which layers were fused into which. The core makes its counts from that list, and
//! compares the candidate's with the baseline's to explain a slowdown.

use std::collections::HashMap;

use indexmap::IndexMap;
use latency_budget_core::model::{Call, Inspection, LayerTree, Operator, is_within, lineage};
use latency_budget_core::quantity::Fraction;

use super::attribution::{Attributor, KernelPart};
use crate::analysis::{Layers, weight_inputs};
use crate::graph::Flow;
use crate::ops::{self, Shapes};
use crate::timing::{Event, Timeline};

/// Fills in the layers, the calls and the fusions of an inspection that has none yet. `kernels` has the kernel of each
/// event. Returns the part that each of the inspection's calls was made from.
pub fn record_calls(
    attributor: Attributor,
    timeline: &Timeline,
    kernels: &[Option<usize>],
    inspection: &mut Inspection,
) -> Vec<KernelPart> {
    let mut list = CallList::default();
    for (event, kernel) in timeline.events.iter().zip(kernels) {
        list.add_event(attributor, event, *kernel);
    }
    list.add_work_that_was_optimised_away(attributor);
    inspection.calls = list.calls;
    inspection.operators = list.operators.into_values().collect();

    let Attributor { file, layers, unoptimised_run, .. } = attributor;
    let call_counts = layers.call_counts(file, |node| unoptimised_run.has_run(node));
    let with_count = |name: &String| (name.clone(), call_counts.get(name).copied().unwrap_or(1));
    inspection.layers = list.layers.names().iter().map(with_count).collect();
    inspection.weight_inputs = weight_inputs(file, layers);

    for kernel in kernels.iter().flatten() {
        record_fusions(attributor, *kernel, inspection);
    }
    inspection.before_fusing = inspection.fused_layers.values().flatten().cloned().collect();
    list.parts
}

/// The calls of one run, while they are being collected.
#[derive(Default)]
struct CallList {
    calls: Vec<Call>,
    /// The part that each of `calls` was made from.
    parts: Vec<KernelPart>,
    layers: LayerTree,
    /// The distinct operators, each under its debug text, since an `Operator` cannot be hashed.
    operators: IndexMap<String, Operator>,
    /// For each node that has MACs, the number of its calls so far.
    calls_of_node: HashMap<usize, usize>,
    /// For each kernel that has run, the index of its latest call.
    latest_call_of_kernel: HashMap<usize, usize>,
}

impl CallList {
    /// Appends a call, and returns its index.
    fn add(
        &mut self,
        attributor: Attributor,
        part: KernelPart,
        shapes: Shapes,
        layer: usize,
        producers: Vec<usize>,
    ) -> usize {
        let operator = attributor.operator_with_operands(part, shapes);
        let (operator, _) = self.operators.insert_full(format!("{operator:?}"), operator);
        let source = part.lead.and_then(|lead| Layers::source_line(attributor.file, lead));
        self.calls.push(Call { operator, depth: 0, layer, producers, source });
        self.parts.push(part);
        self.calls.len() - 1
    }

    /// Appends a call for each part of the kernel that `event` ran.
    fn add_event(&mut self, attributor: Attributor, event: &Event, kernel: Option<usize>) {
        let producing_kernels = kernel.iter().flat_map(|kernel| attributor.kernels.graph.producers(*kernel));
        let producers: Vec<usize> =
            producing_kernels.filter_map(|producer| self.latest_call_of_kernel.get(&producer).copied()).collect();
        for part in attributor.parts(kernel) {
            // MACs are counted from the shapes of the file's node, since the kernel's may be packed or padded.
            let shapes = match attributor.node_with_macs(part) {
                None => Shapes { inputs: event.inputs.clone(), outputs: event.outputs.clone() },
                Some(node) => {
                    let calls_so_far = self.calls_of_node.entry(node).or_default();
                    let shapes = attributor.unoptimised_run.shapes(node, *calls_so_far);
                    *calls_so_far += 1;
                    shapes.cloned().unwrap_or_default()
                }
            };
            let layer = self.layers.insert(attributor.layer(part));
            let call = self.add(attributor, part, shapes, layer, producers.clone());
            if let Some(kernel) = kernel {
                self.latest_call_of_kernel.insert(kernel, call);
            }
        }
    }

    /// Appends the calls that the unoptimised run made and no kernel did. What the optimiser computed in advance, or
    /// found to be a duplicate, still counts as the model's work. It goes to the innermost layer around it that ran.
    fn add_work_that_was_optimised_away(&mut self, attributor: Attributor) {
        for (node, all_calls) in &attributor.unoptimised_run.calls {
            let part = KernelPart { kernel: None, lead: Some(*node), share: Fraction(0.0) };
            let layer =
                lineage(attributor.layer(part)).find_map(|name| self.layers.names().get_index_of(name)).unwrap_or(0);
            let made_by_kernels = self.calls_of_node.get(node).copied().unwrap_or(0);
            for shapes in all_calls.iter().skip(made_by_kernels) {
                self.add(attributor, part, shapes.clone(), layer, Vec::new());
            }
        }
    }
}

/// Records the layers and the kinds of operator whose work a kernel does, although its time goes to another.
fn record_fusions(attributor: Attributor, kernel: usize, inspection: &mut Inspection) {
    let Attributor { file, layers, kernels, .. } = attributor;
    let origin = &kernels.origins[kernel];
    let kind_of = |node: usize| ops::kind(file, &file.nodes[node], layers.torch_op(node));
    for (&lead, &node) in itertools::iproduct!(&origin.leads, &origin.nodes) {
        let host = layers.of_node(lead);
        let own_layer = (file.nodes[node].flow == Flow::Data).then(|| layers.of_node(node));
        for layer in layers.folded_into(node).into_iter().chain(own_layer) {
            if !is_within(host, layer) {
                inspection.fused_layers.entry(host.to_owned()).or_default().insert(layer.to_owned());
            }
        }
        if !origin.leads.contains(&node) {
            inspection.fused_kinds.entry(kind_of(lead)).or_default().insert(kind_of(node));
        }
    }
}
