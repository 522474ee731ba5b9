//! The layer of every node. One that a tool added, such as a quantiser, takes that of the nodes that it serves.

use std::collections::HashMap;

use indexmap::IndexMap;
use latency_budget_core::backend::frames;
use latency_budget_core::formats::onnx::proto::look_up;
use latency_budget_core::model::{SourceLine, lineage};

use super::labels::{self, Label};
use super::{Flow, Graph, Node};
use crate::ops;

/// A quantised product is followed by a cast and a scaling before its bias.
const STEPS_TO_A_BIAS: usize = 3;

pub struct Layers {
    labels: Vec<Label>,
    /// Every layer with its class, in the order of the graph.
    pub declared: IndexMap<String, String>,
    /// The layers that were made up for products whose own the file does not tell.
    pub unplaced: Vec<String>,
    /// For each node, whether its label is its own and not a guess.
    has_own_label: Vec<bool>,
}

/// These prepare the input of the next node, whatever they are named after.
fn serves_its_consumer(op: &str) -> bool {
    matches!(op, "DequantizeLinear" | "DynamicQuantizeLinear")
}

impl Layers {
    pub fn of(graph: &Graph) -> Self {
        let mut labels = labels::labels(graph);
        for (label, node) in labels.iter_mut().zip(&graph.nodes) {
            label.take_if(|_| serves_its_consumer(node.op()) || node.op() == "QuantizeLinear");
        }
        let has_own_label = labels.iter().map(Option::is_some).collect();
        let (has_labels, mut unplaced) = (labels.iter().any(Option::is_some), Vec::new());
        for (index, node) in graph.order.iter().map(|index| (*index, &graph.nodes[*index])) {
            if labels[index].is_some() || node.flow != Flow::Data || serves_its_consumer(node.op()) {
                continue;
            }
            let by_constants = match ops::family(node) {
                Some(_) => labels::by_weight(graph, node),
                None => labels::by_names_of_constants(graph, node).filter(|_| reads_only_inputs(graph, &labels, index)),
            };
            labels[index] = by_constants.map(|name| Label::of_layer(&name)).or_else(|| match ops::family(node) {
                Some(_) if node.parent.is_some() => None,
                Some(_) => of_bias(graph, &labels, index).or_else(|| {
                    let label = has_labels.then(|| between_neighbours(graph, &labels, index));
                    label.inspect(|label| unplaced.push(label.layer().to_owned()))
                }),
                None => labels::around(layers_before(graph, &labels, index)).map(Label::of_layer),
            });
        }
        for node in graph.order.iter().rev().copied() {
            if labels[node].is_none() {
                let neighbour = graph.consumers(node).chain(graph.producers(node)).find_map(|it| labels[it].as_ref());
                labels[node] = neighbour.map(|label| Label::of_layer(label.layer()));
            }
        }
        let mut layers =
            Self { labels: Vec::new(), declared: IndexMap::from([Default::default()]), unplaced, has_own_label };
        for (label, node) in labels.into_iter().zip(&graph.nodes) {
            let of_parent = || node.parent.map(|parent| Label::of_layer(layers.of_node(parent)));
            let label = label.or_else(of_parent).unwrap_or_default();
            label.scopes.iter().chain(&label.folded).for_each(|(name, class)| layers.declare(name, class));
            layers.labels.push(label);
        }
        layers
    }

    fn declare(&mut self, name: &str, class: &str) {
        let missing: Vec<&str> = lineage(name).take_while(|name| !self.declared.contains_key(*name)).collect();
        self.declared.extend(missing.into_iter().rev().map(|name| (name.to_owned(), String::new())));
        if !class.is_empty() {
            class.clone_into(&mut self.declared[name]);
        }
    }

    pub fn of_node(&self, node: usize) -> &str {
        self.labels[node].layer()
    }

    /// Empty where the file does not say.
    pub fn torch_op(&self, node: usize) -> &str {
        &self.labels[node].torch_op
    }

    pub fn folded_into(&self, node: usize) -> Option<&str> {
        self.labels[node].folded.as_ref().map(|(name, _)| name.as_str())
    }

    /// How often each layer is called, of those for which the file tells. `has_run` leaves out the branches not taken.
    pub fn calls(&self, graph: &Graph, has_run: impl Fn(&Node) -> bool) -> HashMap<String, u64> {
        // PyTorch writes the nodes in the order in which they ran, and Optimum merges them as they are. Other tools
        // reorder them.
        let is_in_running_order = ["pytorch", "optimum-onnx"].contains(&&*graph.producer);
        let counts = |(index, node): &(usize, &Node)| {
            is_in_running_order && self.has_own_label[*index] && node.flow == Flow::Data && has_run(node)
        };
        count_calls(graph.nodes.iter().enumerate().filter(counts).map(|(index, _)| &self.labels[index]))
    }

    pub fn source(graph: &Graph, node: usize) -> Option<SourceLine> {
        frames::of_export(look_up(&graph.nodes[node].proto.metadata, "pkg.torch.onnx.stack_trace")?)
    }
}

/// A product whose weight has lost its name belongs with the `Add` of its bias.
fn of_bias(graph: &Graph, labels: &[Option<Label>], product: usize) -> Option<Label> {
    let next = |node: &usize| graph.consumers(*node).next();
    let following = std::iter::successors(next(&product), next).take(STEPS_TO_A_BIAS);
    let mut before_another = following.take_while(|node| ops::is_free(&graph.nodes[*node]));
    let sum = before_another.find(|node| matches!(graph.nodes[*node].op(), "Add" | "QLinearAdd"))?;
    graph.nodes[sum].reads().find(|tensor| graph.tensors[*tensor].flow == Flow::Constant)?;
    let by_name = || labels::by_names_of_constants(graph, &graph.nodes[sum]).map(|name| Label::of_layer(&name));
    labels[sum].clone().or_else(by_name)
}

/// Those that a node's data comes from, through any dequantising.
fn layers_before<'a>(graph: &'a Graph, labels: &'a [Option<Label>], node: usize) -> impl Iterator<Item = &'a str> {
    let sources = |node: usize| {
        let data = graph.nodes[node].reads().map(|tensor| &graph.tensors[tensor]).filter(|it| it.flow == Flow::Data);
        data.filter_map(|tensor| tensor.producer)
    };
    let label_of =
        move |producer: usize| labels[producer].as_ref().or_else(|| labels[sources(producer).next()?].as_ref());
    sources(node).filter_map(label_of).map(Label::layer)
}

/// As a fused embedding does.
fn reads_only_inputs(graph: &Graph, labels: &[Option<Label>], node: usize) -> bool {
    layers_before(graph, labels, node).next().is_none()
}

/// A product is too much work to give to a neighbour, so it becomes a layer within what holds them all.
fn between_neighbours(graph: &Graph, labels: &[Option<Label>], product: usize) -> Label {
    let downstream =
        std::iter::successors(Some(product), |node| graph.consumers(*node).next()).take(2 * STEPS_TO_A_BIAS);
    let after = downstream.filter_map(|node| labels[node].as_ref()).map(Label::layer).take(1);
    let container = labels::around(layers_before(graph, labels, product).chain(after)).unwrap_or_default();
    let node = &graph.nodes[product];
    let own = Some(labels::own_name(node)).filter(|name| !name.is_empty());
    let own = own.unwrap_or_else(|| format!("{}_{}", node.op(), node.position));
    Label::of_layer(&labels::layer_name(&format!("{container}.{own}")))
}

/// `labels` are those of the nodes in the order in which they ran, so each stretch within a layer is a call.
fn count_calls<'a>(labels: impl Iterator<Item = &'a Label>) -> HashMap<String, u64> {
    let (mut calls, outside) = (HashMap::new(), Label::default());
    let mut previous = &outside;
    for label in labels {
        let is_open = |name: &str| previous.scopes.iter().any(|(open, _)| open == name);
        let is_next_call =
            |name: &str| name == label.layer() && name == previous.layer() && label.call != previous.call;
        for (name, _) in label.scopes.iter().filter(|(name, _)| !is_open(name) || is_next_call(name)) {
            *calls.entry(name.clone()).or_default() += 1;
        }
        lineage(label.layer()).skip(1).for_each(|around| _ = calls.entry(around.to_owned()).or_default());
        previous = label;
    }
    calls.insert(String::new(), 1);
    calls
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::sketch::graph;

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
