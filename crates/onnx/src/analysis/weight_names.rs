//! Finds a node's layer from the names of its weights. A weight called `layer1.conv.weight` belongs to the module
//! `layer1.conv`, which is called its *holder* here. Tools that rewrite a graph often rename the nodes, but they only
//! ever append to the names of weights.

use super::label::{common_ancestor, layer_name};
use crate::graph::{Graph, Node};
use crate::ops;

/// Returns the module in a name like `layer1.conv.weight`, or `None` if the name is not of that form.
fn holder_in(name: &str) -> Option<&str> {
    let (holder, last) = name.rsplit_once('.').filter(|_| !name.contains(['/', ':']))?;
    last.starts_with(char::is_alphabetic).then_some(holder)
}

/// Returns the holders of the constants that a node reads, and of those that they were made from.
pub fn holders<'a>(graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = &'a str> {
    let constants = node.reads().flat_map(|tensor| graph.ancestry(tensor)).map(|tensor| &*tensor.name);
    constants.filter_map(|name| holder_in(graph.export_notes.parameter_behind(name).unwrap_or(name)))
}

/// Returns the innermost layer that holds all of a node's constants.
pub fn layer_of_constants(graph: &Graph, node: &Node) -> Option<String> {
    common_ancestor(holders(graph, node)).map(layer_name)
}

/// Returns the layer that holds the weight of a node with MACs. For any other node it returns `None`.
pub fn layer_of_weight(graph: &Graph, node: &Node) -> Option<String> {
    holders(graph, node).next().filter(|_| ops::family(node).is_some()).map(layer_name)
}
