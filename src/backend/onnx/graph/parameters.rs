//! The initialisers that are parameters, and the layers that use them.

use std::path::Path;

use itertools::Itertools;

use super::{Flow, Graph, Layers, Node};
use crate::backend::onnx::array::{Element, elements_in};
use crate::backend::onnx::{file, ops, proto};
use crate::model::{Parameter, fingerprint};

/// The types of indices, masks and text.
const NEVER_LEARNT: [i32; 3] = [7, 8, 9];

/// The values that `node` takes from this input, if it is one that training would set.
fn learnt_elements(node: &Node, position: usize, stored: &proto::Tensor) -> Option<u64> {
    let elements = elements_in(&stored.shape);
    if let Some(ops::Family { weight, bias, is_quantised: true, .. }) = ops::family(node) {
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

/// A quantiser puts `X_scale` and `X_zero_point` beside `X_quantized`.
fn is_a_scale(graph: &Graph, name: &str) -> bool {
    let stem = name.strip_suffix("_scale").or_else(|| name.strip_suffix("_zero_point"));
    stem.is_some_and(|stem| graph.find(&format!("{stem}_quantized"), "").is_some())
}

/// One for each layer that uses each. `model` is the graph's file.
pub fn parameters(graph: &Graph, layers: &Layers, model: &Path) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate().filter(|(_, node)| node.flow != Flow::Constant) {
        for (position, input) in node.inputs.iter().enumerate().filter_map(|(position, it)| Some((position, (*it)?))) {
            for (identity, stored) in stored_behind(graph, input) {
                // Some exporters keep weights in `Constant` nodes, where others keep masks.
                let is_weight = graph.tensors[identity].is_initializer || ops::family(node).is_some();
                let is_candidate = is_weight && !stored.shape.is_empty() && !NEVER_LEARNT.contains(&stored.element);
                let elements = learnt_elements(node, position, stored)
                    .filter(|_| is_candidate && !is_a_scale(graph, &stored.name));
                let owner = layers.of_node(index).to_owned();
                parameters.extend(
                    elements.map(|elements| (Parameter { owner, identity, elements, fingerprint: None }, stored)),
                );
            }
        }
    }
    let distinct = parameters.into_iter().unique_by(|(parameter, _)| (parameter.identity, parameter.owner.clone()));
    distinct.map(|(parameter, stored)| Parameter { fingerprint: fingerprint_of(stored, model), ..parameter }).collect()
}

/// The stored tensors that a constant is computed from.
fn stored_behind(graph: &Graph, tensor: usize) -> Vec<(usize, &proto::Tensor)> {
    const MOST_STEPS: usize = 64;
    let (mut pending, mut found) = (vec![tensor], Vec::new());
    for _ in 0..MOST_STEPS {
        let Some(index) = pending.pop() else { break };
        let tensor = &graph.tensors[index];
        found.extend(tensor.stored.iter().map(|stored| (index, stored)));
        if let Some(node) = tensor.producer.filter(|_| tensor.flow == Flow::Constant).map(|it| &graph.nodes[it]) {
            let is_quantising = matches!(node.op(), "QuantizeLinear" | "DequantizeLinear");
            pending.extend(node.reads().take(if is_quantising { 1 } else { usize::MAX }));
        }
    }
    found
}

fn fingerprint_of(stored: &proto::Tensor, model: &Path) -> Option<u64> {
    let element = Element::with_code(stored.element).filter(|element| element.is_float())?;
    let value_at = |place: u64| {
        let bytes = file::bytes_of(stored, model, place.checked_mul(element.size as u64)?, element.size)?;
        element.numbers(&bytes).next().map(|number| number as f32)
    };
    fingerprint::of(&fingerprint::places(elements_in(&stored.shape)).map(value_at).collect::<Option<Vec<f32>>>()?)
}
