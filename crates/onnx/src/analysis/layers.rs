//! Gives every node of a graph a layer. Most nodes say which layer they are in, and `labels` reads that. The rest were
//! added or renamed by a later tool, such as a quantiser. Those are placed by the names of their weights, or else with
//! the nodes that they serve.

use std::collections::HashMap;

use indexmap::IndexMap;
use latency_budget_core::backend::frames;
use latency_budget_core::formats::onnx::proto::look_up;
use latency_budget_core::model::{SourceLine, lineage};

use super::label::{Label, Module, common_ancestor, layer_name};
use super::labels::{own_labels, own_name};
use super::weight_names::{layer_of_constants, layer_of_weight};
use crate::graph::{Flow, Graph, Node};
use crate::ops;

/// How many nodes after a matrix product its bias may be added. A quantised product is followed by a cast and a scaling
/// first.
const STEPS_TO_A_BIAS: usize = 3;

/// The layers of one graph, and the layer of each of its nodes.
pub struct Layers {
    /// The label of each node.
    labels: Vec<Label>,
    /// Every layer with its class, in the order of the graph. The first is the whole model.
    pub declared: IndexMap<String, String>,
    /// The layers that were made up for nodes with MACs whose real layer the file does not tell.
    pub unplaced: Vec<String>,
    /// For each node, whether it gave its label itself, so that the label is no guess.
    has_own_label: Vec<bool>,
}

/// Returns whether an operator only prepares the input of the next node, whatever it is named after.
fn serves_its_consumer(op: &str) -> bool {
    matches!(op, "DequantizeLinear" | "DynamicQuantizeLinear")
}

/// Labels the nodes that work on data and have no label, by their weights or by the nodes before them. Returns the
/// names of the layers that it had to make up.
fn label_forwards(graph: &Graph, labels: &mut [Option<Label>]) -> Vec<String> {
    let file_has_labels = labels.iter().any(Option::is_some);
    let mut unplaced = Vec::new();
    for &index in &graph.order {
        let node = &graph.nodes[index];
        if labels[index].is_some() || node.flow != Flow::Data || serves_its_consumer(node.op()) {
            continue;
        }
        labels[index] = if ops::family(node).is_none() {
            label_of_node_without_macs(graph, labels, index)
        } else if let Some(layer) = layer_of_weight(graph, node) {
            Some(Label::of_layer(&layer))
        } else if node.parent.is_some() {
            None
        } else if let Some(label) = label_of_bias(graph, labels, index) {
            Some(label)
        } else if file_has_labels {
            let label = made_up_label(graph, labels, index);
            unplaced.push(label.layer().to_owned());
            Some(label)
        } else {
            None
        };
    }
    unplaced
}

/// Gives each node that still has no label the layer of a node that reads its output, or else of one that it reads.
fn label_backwards(graph: &Graph, labels: &mut [Option<Label>]) {
    for &node in graph.order.iter().rev() {
        if labels[node].is_none() {
            let mut neighbours = graph.consumers(node).chain(graph.producers(node));
            let label = neighbours.find_map(|neighbour| labels[neighbour].as_ref());
            labels[node] = label.map(|label| Label::of_layer(label.layer()));
        }
    }
}

impl Layers {
    pub fn of(graph: &Graph) -> Self {
        let mut labels = own_labels(graph);
        // A quantiser names its nodes after whichever tensor is at hand, so their own labels mislead.
        for (label, node) in labels.iter_mut().zip(&graph.nodes) {
            label.take_if(|_| serves_its_consumer(node.op()) || node.op() == "QuantizeLinear");
        }
        let has_own_label = labels.iter().map(Option::is_some).collect();
        let unplaced = label_forwards(graph, &mut labels);
        label_backwards(graph, &mut labels);

        let whole_model = (String::new(), String::new());
        let mut layers = Self { labels: Vec::new(), declared: IndexMap::from([whole_model]), unplaced, has_own_label };
        for (label, node) in labels.into_iter().zip(&graph.nodes) {
            // A node that is left goes with the `If` or `Loop` around it, or else with the whole model.
            let of_parent = || node.parent.map(|parent| Label::of_layer(layers.of_node(parent)));
            let label = label.or_else(of_parent).unwrap_or_default();
            label.modules.iter().chain(&label.folded).for_each(|module| layers.declare(module));
            layers.labels.push(label);
        }
        layers
    }

    /// Adds a module to `declared`, after any of the layers around it that are not there yet.
    fn declare(&mut self, Module { name, class }: &Module) {
        let missing: Vec<&str> = lineage(name).take_while(|name| !self.declared.contains_key(*name)).collect();
        self.declared.extend(missing.into_iter().rev().map(|name| (name.to_owned(), String::new())));
        if !class.is_empty() {
            class.clone_into(&mut self.declared[name]);
        }
    }

    /// Returns the name of the innermost layer that a node is in.
    pub fn of_node(&self, node: usize) -> &str {
        self.labels[node].layer()
    }

    /// Returns the PyTorch operator that a node came from, or an empty text if the file does not say.
    pub fn torch_op(&self, node: usize) -> &str {
        &self.labels[node].torch_op
    }

    /// Returns the layer of a batch norm that the exporter folded into this node.
    pub fn folded_into(&self, node: usize) -> Option<&str> {
        self.labels[node].folded.as_ref().map(|module| module.name.as_str())
    }

    /// Returns how often each layer is called in a run, for the layers of which the file tells that. `has_run` leaves
    /// out the branches that were not taken.
    pub fn call_counts(&self, graph: &Graph, has_run: impl Fn(&Node) -> bool) -> HashMap<String, u64> {
        // PyTorch writes the nodes in the order in which they ran, and Optimum merges them as they are. Other tools
        // reorder them.
        let is_in_running_order = ["pytorch", "optimum-onnx"].contains(&&*graph.producer);
        let counts = |(index, node): &(usize, &Node)| {
            is_in_running_order && self.has_own_label[*index] && node.flow == Flow::Data && has_run(node)
        };
        count_calls(graph.nodes.iter().enumerate().filter(counts).map(|(index, _)| &self.labels[index]))
    }

    /// Returns the line of the user's Python that a node came from, if the exporter noted it.
    pub fn source_line(graph: &Graph, node: usize) -> Option<SourceLine> {
        frames::of_export(look_up(&graph.nodes[node].proto.metadata, "pkg.torch.onnx.stack_trace")?)
    }
}

/// Returns the label of the `Add` that adds a bias to a product's result. A product whose weight has lost its name
/// belongs with that.
fn label_of_bias(graph: &Graph, labels: &[Option<Label>], product: usize) -> Option<Label> {
    let next = |node: &usize| graph.consumers(*node).next();
    let following = std::iter::successors(next(&product), next).take(STEPS_TO_A_BIAS);
    let mut before_another = following.take_while(|node| ops::has_no_macs(&graph.nodes[*node]));
    let sum = before_another.find(|node| matches!(graph.nodes[*node].op(), "Add" | "QLinearAdd"))?;
    graph.nodes[sum].reads().find(|tensor| graph.tensors[*tensor].flow == Flow::Constant)?;
    let by_name = || layer_of_constants(graph, &graph.nodes[sum]).map(|name| Label::of_layer(&name));
    labels[sum].clone().or_else(by_name)
}

/// Returns the layers that a node's data comes from. It looks through one node without a label, such as a
/// dequantisation.
fn layers_before<'a>(graph: &'a Graph, labels: &'a [Option<Label>], node: usize) -> impl Iterator<Item = &'a str> {
    let sources = |node: usize| {
        let data =
            graph.nodes[node].reads().map(|tensor| &graph.tensors[tensor]).filter(|tensor| tensor.flow == Flow::Data);
        data.filter_map(|tensor| tensor.producer)
    };
    let label_of =
        move |producer: usize| labels[producer].as_ref().or_else(|| labels[sources(producer).next()?].as_ref());
    sources(node).filter_map(label_of).map(Label::layer)
}

/// Places a node in the innermost layer around all that it reads. If it reads only the model's inputs, as a fused
/// embedding does, it is placed by the names of its constants.
fn label_of_node_without_macs(graph: &Graph, labels: &[Option<Label>], node: usize) -> Option<Label> {
    match common_ancestor(layers_before(graph, labels, node)) {
        Some(layer) => Some(Label::of_layer(layer)),
        None => layer_of_constants(graph, &graph.nodes[node]).map(|layer| Label::of_layer(&layer)),
    }
}

/// Makes up a layer for a product that nothing places. A product is too much work to give to a neighbour, so it becomes
/// a layer of its own, within the innermost layer around its neighbours.
fn made_up_label(graph: &Graph, labels: &[Option<Label>], product: usize) -> Label {
    let downstream =
        std::iter::successors(Some(product), |node| graph.consumers(*node).next()).take(2 * STEPS_TO_A_BIAS);
    let after = downstream.filter_map(|node| labels[node].as_ref()).map(Label::layer).take(1);
    let container = common_ancestor(layers_before(graph, labels, product).chain(after)).unwrap_or_default();
    let node = &graph.nodes[product];
    let own = own_name(node).unwrap_or_else(|| format!("{}_{}", node.op(), node.position));
    Label::of_layer(&layer_name(&format!("{container}.{own}")))
}

/// Counts the calls of each layer. `labels` are those of the nodes in the order in which they ran, so each unbroken
/// series of nodes within a layer is one call. A container that is never called itself has zero.
fn count_calls<'a>(labels: impl Iterator<Item = &'a Label>) -> HashMap<String, u64> {
    let mut calls = HashMap::new();
    let outside = Label::default();
    let mut previous = &outside;
    for label in labels {
        let is_open = |name: &str| previous.modules.iter().any(|open| open.name == name);
        let is_next_call =
            |name: &str| name == label.layer() && name == previous.layer() && label.call != previous.call;
        for name in label.modules.iter().map(|module| &module.name).filter(|name| !is_open(name) || is_next_call(name))
        {
            *calls.entry(name.clone()).or_default() += 1;
        }
        for container in lineage(label.layer()).skip(1) {
            calls.entry(container.to_owned()).or_default();
        }
        previous = label;
    }
    calls.insert(String::new(), 1);
    calls
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::test_graphs::graph;

    /// Returns the layer of each node, and the layers that were made up.
    fn layers(lines: &[&str]) -> (Vec<String>, Vec<String>) {
        let layers = Layers::of(&graph(lines));
        ((0..lines.len()).map(|node| layers.of_node(node).to_owned()).collect(), layers.unplaced)
    }

    #[test]
    fn names_give_layers_however_few_of_them_are_paths() {
        assert_eq!(
            layers(&["net/dense/MatMul MatMul a x u", "net/dense_1/MatMul MatMul b a w", "Transpose__1 Transpose c b"])
                .0,
            ["net.dense", "net.dense_1", "net.dense_1"]
        );
        assert_eq!(
            layers(&["fc::1 MatMul a x u", "Gemm_0 Gemm b a table.a.weight", "out/Relu Relu c b"]).0,
            ["fc_1", "table.a", "out"]
        );
    }

    #[test]
    fn a_node_that_a_tool_fused_is_placed_by_its_result_or_its_weights() {
        let nodes = [
            "Embed_0 EmbedLayerNormalization a x table.a.weight table.b.weight",
            "Attention_0 Attention /block.0/self/Reshape_output_0 a u",
        ];
        assert_eq!(layers(&nodes), (vec!["table".to_owned(), "block.0.self".to_owned()], Vec::new()));
    }

    #[test]
    fn a_product_that_nothing_places_is_never_given_to_a_neighbour() {
        let (layers, unplaced) =
            layers(&["/block/norm/Mul Mul a x x", "quantised MatMulNBits b a u", "/block/mix/Relu Relu c b"]);
        assert_eq!((&*layers[1], unplaced), ("block.quantised", vec!["block.quantised".to_owned()]));
    }
}
