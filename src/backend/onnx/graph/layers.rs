//! The layer of every node. One that a tool added, such as a quantiser, takes that of the nodes that it serves.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::labels::{self, Label};
use super::{Flow, Graph};
use crate::backend::frames;
use crate::backend::onnx::ops;
use crate::backend::onnx::proto::look_up;
use crate::model::{SourceLine, is_within, lineage};

/// A quantised product is followed by a cast and a scaling before its bias.
const STEPS_TO_A_BIAS: usize = 3;

pub struct Layers {
    labels: Vec<Label>,
    /// Every layer with its class, in the order of the graph.
    pub declared: IndexMap<String, String>,
    calls: HashMap<String, u64>,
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
        let calls = count_calls(graph, &labels);
        for node in (0..labels.len()).filter(|node| ops::family(&graph.nodes[*node]).is_some()) {
            if labels[node].is_none() {
                let by_weight = labels::by_weight(graph, &graph.nodes[node]).map(|name| Label::of_layer(&name));
                labels[node] = by_weight.or_else(|| of_bias(graph, &labels, node));
            }
        }
        for node in graph.order.iter().copied() {
            let is_data = graph.nodes[node].flow == Flow::Data && !serves_its_consumer(graph.nodes[node].op());
            if labels[node].is_none() && is_data {
                labels[node] = of_producers(graph, &labels, node);
            }
        }
        for node in graph.order.iter().rev().copied() {
            if labels[node].is_none() {
                let neighbour = graph.consumers(node).chain(graph.producers(node)).find_map(|it| labels[it].as_ref());
                labels[node] = neighbour.map(|label| Label::of_layer(label.layer()));
            }
        }
        let mut layers = Self { labels: Vec::new(), declared: IndexMap::from([Default::default()]), calls };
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

    pub fn calls(&self, layer: &str) -> u64 {
        self.calls.get(layer).copied().unwrap_or(1)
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
    let by_name = || labels::by_name_of_constant(graph, &graph.nodes[sum]).map(|name| Label::of_layer(&name));
    labels[sum].clone().or_else(by_name)
}

/// The innermost layer around all those that its data comes from.
fn of_producers(graph: &Graph, labels: &[Option<Label>], node: usize) -> Option<Label> {
    let sources = |node: usize| {
        let data = graph.nodes[node].reads().map(|tensor| &graph.tensors[tensor]).filter(|it| it.flow == Flow::Data);
        data.filter_map(|tensor| tensor.producer)
    };
    let label_of = |producer: usize| labels[producer].as_ref().or_else(|| labels[sources(producer).next()?].as_ref());
    let layers = sources(node).filter_map(label_of).map(Label::layer);
    let common = layers.reduce(|one, other| lineage(one).find(|around| is_within(other, around)).unwrap_or_default());
    common.map(Label::of_layer)
}

/// PyTorch writes the nodes in the order in which they ran, so each stretch within a layer is a call. Other tools reorder them.
fn count_calls(graph: &Graph, labels: &[Option<Label>]) -> HashMap<String, u64> {
    let (mut calls, outside) = (HashMap::new(), Label::default());
    let mut previous = &outside;
    let running =
        labels.iter().zip(&graph.nodes).filter(|(_, node)| node.flow == Flow::Data && graph.producer == "pytorch");
    for label in running.filter_map(|(label, _)| label.as_ref()) {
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
