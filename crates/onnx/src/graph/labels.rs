//! What a node itself says of the layer that it belongs to. Each exporter has its own way.

use itertools::Itertools;
use latency_budget_core::formats::onnx::proto::look_up;
use latency_budget_core::model::{is_within, lineage};

use super::exported::items;
use super::paths::{self, Paths};
use super::{Graph, Node};
use crate::ops;

#[derive(Clone, Debug, Default)]
pub struct Label {
    /// The layers whose calls it lies within, outermost first, each with its class if that is known.
    pub scopes: Vec<(String, String)>,
    /// The PyTorch operator that it came from.
    pub torch_op: String,
    /// A batch norm that the exporter folded into it, and its class.
    pub folded: Option<(String, String)>,
    /// What differs between two calls of its layer in a row.
    pub call: String,
}

impl Label {
    pub fn of_layer(name: &str) -> Self {
        Self { scopes: vec![(name.to_owned(), String::new())], ..Self::default() }
    }

    pub fn layer(&self) -> &str {
        self.scopes.last().map_or("", |(name, _)| name)
    }
}

/// Fit for a case's name, and without empty parts.
pub fn layer_name(text: &str) -> String {
    text.replace("::", "_").replace(char::is_control, "_").split('.').filter(|part| !part.is_empty()).join(".")
}

/// The module in a name like `layer1.conv.weight`, to which tools only ever append.
fn holder_in(name: &str) -> Option<&str> {
    let (holder, last) = name.rsplit_once('.').filter(|_| !name.contains(['/', ':']))?;
    last.starts_with(char::is_alphabetic).then_some(holder)
}

/// The modules that the names of a node's weights speak of.
pub fn holders<'a>(graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = &'a str> {
    let constants = node.reads().flat_map(|tensor| graph.ancestry(tensor)).map(|tensor| &*tensor.name);
    constants.filter_map(|name| holder_in(graph.exported.parameter_behind(name).unwrap_or(name)))
}

/// The innermost layer around all of these.
pub fn around<'a>(layers: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    layers.reduce(|one, other| lineage(one).find(|around| is_within(other, around)).unwrap_or_default())
}

pub fn by_names_of_constants(graph: &Graph, node: &Node) -> Option<String> {
    around(holders(graph, node)).map(layer_name)
}

/// For a convolution or a product.
pub fn by_weight(graph: &Graph, node: &Node) -> Option<String> {
    holders(graph, node).next().filter(|_| ops::family(node).is_some()).map(layer_name)
}

/// What the exporter gives as the module of a node that it added itself, such as a query of a dynamic size.
const NO_MODULE: &str = "_empty_nn_module_stack_from_metadata_hook";

/// `torch.onnx.export` lists the modules around a node, and last the node itself.
fn by_metadata(graph: &Graph, node: &Node) -> Option<Label> {
    let list = |key| look_up(&node.proto.metadata, key).map(items);
    let (names, classes) =
        (list("pkg.torch.onnx.name_scopes")?, list("pkg.torch.onnx.class_hierarchy").unwrap_or_default());
    let class = |index: usize| classes.get(index).and_then(|class| class.rsplit('.').next()).unwrap_or_default();
    let modules = names[..names.len() - 1].iter().enumerate().filter(|(_, name)| **name != NO_MODULE);
    let mut label = Label {
        scopes: modules.map(|(index, name)| (layer_name(name), class(index).to_owned())).collect(),
        torch_op: classes.last().and_then(|op| op.split('.').nth(1)).unwrap_or_default().to_owned(),
        ..Label::default()
    };
    // A convolution that has taken in its batch norm is labelled as that, and only its weight says otherwise.
    if let Some(holder) = by_weight(graph, node).filter(|_| label.torch_op.contains("batch_norm")) {
        label.folded = label.scopes.pop();
        label.scopes.retain(|(name, _)| lineage(&holder).any(|around| around == name));
        label.scopes.push((holder, String::new()));
    }
    Some(label)
}

/// For each node, or `None` where it does not say.
pub fn labels(graph: &Graph) -> Vec<Option<Label>> {
    let paths = Paths::of(graph);
    let labels = graph.nodes.iter().map(|node| by_metadata(graph, node).or_else(|| paths.label(node))).collect_vec();
    let is_pytorchs = |node: &Node| paths::is_from_pytorch(node) || by_metadata(graph, node).is_some();
    let named = graph.nodes.iter().filter(|node| !node.proto.name.is_empty()).count();
    if graph.nodes.iter().any(is_pytorchs) || 2 * labels.iter().flatten().count() > named {
        return labels;
    }
    // Few names are paths, so each node is a layer.
    let by_name = |node: &Node| by_weight(graph, node).or_else(|| Some(own_name(node)).filter(|it| !it.is_empty()));
    let or_by_name = |(label, node): (Option<Label>, _)| label.or_else(|| Some(Label::of_layer(&by_name(node)?)));
    labels.into_iter().zip(&graph.nodes).map(or_by_name).collect()
}

/// As a layer's.
pub fn own_name(node: &Node) -> String {
    layer_name(node.proto.name.split('/').next().unwrap_or_default())
}
