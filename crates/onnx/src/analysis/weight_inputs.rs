//! Finds the weights that are inputs of the graph, as some export settings make them. ONNX Runtime must assume that
//! such a weight differs from one run to the next, so it cannot pack it, reorder it or fold anything into it. That
//! makes a model slower, and the explanation of a slowdown names it as a cause.

use itertools::Itertools;
use latency_budget_core::model::WeightInput;

use super::layers::Layers;
use crate::graph::{Graph, Tensor};
use crate::ops::{self, Formula};

/// Returns whether an input that the file has no value for is a weight. Only its name or its use can tell.
fn is_a_weight(graph: &Graph, input: usize) -> bool {
    let Tensor { name, consumers, .. } = &graph.tensors[input];
    let takes_it_as_its_weight = |consumer: &usize| {
        let node = &graph.nodes[*consumer];
        let Some(family) = ops::family(node).filter(|family| node.input(family.weight) == Some(input)) else {
            return false;
        };
        match family.formula {
            Formula::Convolution | Formula::TransposedConvolution | Formula::Recurrent => true,
            // PyTorch's older exporter gives such a name to a weight that it has transposed.
            Formula::Product => family.is_quantised || name.starts_with("onnx::MatMul"),
            _ => false,
        }
    };
    name.ends_with(".weight") || name.ends_with(".bias") || consumers.iter().any(takes_it_as_its_weight)
}

/// Returns an entry for each weight that is an input, and each layer that reads it.
pub fn weight_inputs(graph: &Graph, layers: &Layers) -> Vec<WeightInput> {
    let with_a_default = graph.overridable.iter().filter_map(|name| graph.find(name, ""));
    let required = graph.inputs.iter().filter_map(|input| graph.find(&input.name, ""));
    let weights = with_a_default.chain(required.filter(|input| is_a_weight(graph, *input)));
    let uses = weights.map(|weight| &graph.tensors[weight]).flat_map(|weight| {
        let readers = weight.consumers.iter().map(|node| layers.of_node(*node)).unique();
        readers.map(|layer| WeightInput { name: weight.name.clone(), layer: layer.to_owned() })
    });
    uses.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic;
    use latency_budget_core::formats::onnx::proto;

    fn found(ir_version: i64, op: &str, operand: &str, is_stored: bool) -> Vec<String> {
        let nodes = vec![synthetic::node(op, &format!("x {operand}"), "/fc/out")];
        let inputs: [(&str, &[i64]); 2] = [("x", &[1]), (operand, &[1])];
        let model = synthetic::model(nodes, &inputs, if is_stored { &inputs[1..] } else { &[] });
        let graph = Graph::new(proto::Model { ir_version, ..model }).unwrap();
        weight_inputs(&graph, &Layers::of(&graph)).iter().map(|it| format!("{} in {}", it.name, it.layer)).collect()
    }

    #[test]
    fn a_stored_weight_that_is_listed_as_an_input_is_one_unless_the_format_is_too_old_to_mean_it() {
        assert_eq!(found(8, "MatMul", "w", true), ["w in fc"]);
        assert!(found(3, "MatMul", "w", true).is_empty());
    }

    #[test]
    fn an_input_without_a_value_is_a_weight_only_by_its_name_or_its_use() {
        assert_eq!(found(8, "MatMul", "fc.weight", false), ["fc.weight in fc"]);
        assert_eq!(found(8, "Conv", "filters", false), ["filters in fc"]);
        assert!(found(8, "MatMul", "keys", false).is_empty());
    }
}
