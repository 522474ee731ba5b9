//! Finds a model's parameters, and the layers that use them. ONNX does not mark parameters: a file stores weights,
//! shapes, masks and quantisation scales all alike. So a stored tensor counts as a parameter if a node uses it as
//! training would, and nothing says that it is something else.

use std::path::Path;

use indexmap::IndexSet;
use itertools::Itertools;
use latency_budget_core::formats::onnx::external_data::bytes_of;
use latency_budget_core::formats::onnx::proto;
use latency_budget_core::model::{Parameter, elements_in, fingerprint};

use super::layers::Layers;
use crate::array::ElementType;
use crate::graph::{Flow, Graph, Node};
use crate::ops;

/// ONNX's codes for int64, text and bool, which are the types of indices, labels and masks.
const NEVER_LEARNT: [i32; 3] = [7, 8, 9];

/// Returns the number of parameters in `stored`, which `node` reads at `position`. The result is `None` if training
/// would not set that input, as for a scale or a bound.
fn learnt_elements(node: &Node, position: usize, stored: &proto::Tensor) -> Option<u64> {
    let elements = elements_in(&stored.shape);
    if let Some(ops::Family { weight, bias, is_quantised: true, .. }) = ops::family(node) {
        // A weight of 4 bits is packed, and the attributes K and N have its real shape.
        let unpacked =
            node.proto.int("K").zip(node.proto.int("N")).map(|(rows, columns)| elements_in(&[rows, columns]));
        let is_recurrent = node.op() == "DynamicQuantizeLSTM" && position == weight + 1;
        return match position {
            _ if position == weight => unpacked.or(Some(elements)),
            _ => (Some(position) == bias || is_recurrent).then_some(elements),
        };
    }
    let is_setting = match node.op() {
        "QuantizeLinear" | "DequantizeLinear" | "Resize" | "Upsample" | "Pad" | "Clip" | "RotaryEmbedding" => {
            position > 0
        }
        "GatherBlockQuantized" => position > 0,
        "BatchNormalization" | "GroupQueryAttention" => position > 2,
        op => op.starts_with("QLinear") && elements == 1,
    };
    (!is_setting).then_some(elements)
}

/// Returns whether a tensor is a quantiser's `X_scale` or `X_zero_point`, which it puts beside `X_quantized`.
fn is_a_scale(graph: &Graph, name: &str) -> bool {
    let stem = name.strip_suffix("_scale").or_else(|| name.strip_suffix("_zero_point"));
    stem.is_some_and(|stem| graph.find(&format!("{stem}_quantized"), "").is_some())
}

/// Tells parameters apart, so that one which several layers share is counted once.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    /// The exporter transposes a weight anew for each call. Such copies have the same source and the same values.
    CopyOf { parameter: &'a str, fingerprint: u64 },
    /// Any other parameter is one tensor of the graph.
    Tensor(usize),
}

/// Returns an entry for each parameter and each layer that uses it. `model` is the path of the graph's file.
pub fn parameters(graph: &Graph, layers: &Layers, model: &Path) -> Vec<Parameter> {
    // Some exporters keep their weights in `Constant` nodes, where the others keep masks.
    let has_initializers = graph.tensors.iter().any(|tensor| tensor.is_initializer);
    let mut identities = IndexSet::new();
    let mut parameters = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate().filter(|(_, node)| node.flow != Flow::Constant) {
        let inputs = node.inputs.iter().enumerate().filter_map(|(position, input)| Some((position, (*input)?)));
        for (position, input) in inputs {
            for (tensor, stored) in stored_behind(graph, input) {
                let is_a_weight =
                    graph.tensors[tensor].is_initializer || !has_initializers || ops::family(node).is_some();
                let elements =
                    learnt_elements(node, position, stored).filter(|_| is_a_weight && may_be_learnt(graph, stored));
                let Some(elements) = elements else { continue };
                let fingerprint = fingerprint_of(stored, model);
                let identity = match graph.export_notes.parameter_behind(&stored.name).zip(fingerprint) {
                    Some((parameter, fingerprint)) => Identity::CopyOf { parameter, fingerprint },
                    None => Identity::Tensor(tensor),
                };
                let (identity, _) = identities.insert_full(identity);
                parameters.push(Parameter { owner: layers.of_node(index).to_owned(), identity, elements, fingerprint });
            }
        }
    }
    parameters.into_iter().unique_by(|parameter| (parameter.identity, parameter.owner.clone())).collect()
}

/// Returns whether a stored tensor could be a parameter, by its shape, its type and its name.
fn may_be_learnt(graph: &Graph, stored: &proto::Tensor) -> bool {
    let is_something_else = is_a_scale(graph, &stored.name) || graph.export_notes.is_no_parameter(&stored.name);
    !(stored.shape.is_empty() || NEVER_LEARNT.contains(&stored.element) || is_something_else)
}

/// Returns the stored tensors that a constant is computed from, each with its index. The scales of a quantisation on
/// the way are left out.
fn stored_behind(graph: &Graph, tensor: usize) -> Vec<(usize, &proto::Tensor)> {
    const MOST_STEPS: usize = 64;
    let mut pending = vec![tensor];
    let mut found = Vec::new();
    for _ in 0..MOST_STEPS {
        let Some(index) = pending.pop() else { break };
        let tensor = &graph.tensors[index];
        found.extend(tensor.stored.iter().map(|stored| (index, stored)));
        if let Some(node) = tensor.producer.filter(|_| tensor.flow == Flow::Constant).map(|node| &graph.nodes[node]) {
            let is_quantising = matches!(node.op(), "QuantizeLinear" | "DequantizeLinear");
            pending.extend(node.reads().take(if is_quantising { 1 } else { usize::MAX }));
        }
    }
    found
}

/// Returns a hash of a few of a float tensor's values, by which the same weight is recognised under another name.
fn fingerprint_of(stored: &proto::Tensor, model: &Path) -> Option<u64> {
    let element = ElementType::with_code(stored.element).filter(|element| element.is_float())?;
    let value_at = |place: u64| {
        let bytes = bytes_of(stored, model, place.checked_mul(element.size as u64)?, element.size)?;
        element.numbers(&bytes).next().map(|number| number as f32)
    };
    fingerprint::of(&fingerprint::places(elements_in(&stored.shape)).map(value_at).collect::<Option<Vec<f32>>>()?)
}
