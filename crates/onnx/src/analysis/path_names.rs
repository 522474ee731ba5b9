//! Finds the layers of nodes that are named by a path, such as `/features/features.1/conv/Conv`. PyTorch's older
//! exporter (`dynamo=False`) and TensorFlow name nodes so.
//!
//! In PyTorch's paths, each part is the end of the name of a module that was called. That example is in the layer
//! `features.1.conv`. A path leaves out containers that were not themselves called, so the names of the weights are
//! used to complete it where they can.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use latency_budget_core::model::lineage;

use super::label::{Label, Module, layer_name};
use super::weight_names::holders;
use crate::graph::{Graph, Node};
use crate::ops;

/// Returns the path that a node is named by, if there is one. A tool that fuses nodes gives the new node a plain name,
/// but its output keeps the path of the last node that was fused. A `/…Fusion/` that ONNX Runtime appended does not
/// make a name a path.
fn named_path(node: &Node) -> Option<&str> {
    let own =
        Some(&node.proto.name).filter(|name| name.contains('/') && (name.starts_with('/') || !name.contains("Fusion")));
    own.or_else(|| node.proto.outputs.first().filter(|name| name.starts_with('/'))).map(String::as_str)
}

/// Returns whether PyTorch's older exporter named the node. Only its paths begin with a `/`.
pub fn is_from_pytorch(node: &Node) -> bool {
    named_path(node).is_some_and(|path| path.starts_with('/'))
}

/// Returns the parts of a node's path, without the last one, which names the node itself.
fn path(node: &Node) -> Option<Vec<&str>> {
    let mut parts: Vec<&str> = named_path(node)?.split('/').filter(|part| !part.is_empty()).collect();
    while parts.pop().is_some_and(|last| last.ends_with("Fusion")) {}
    Some(parts)
}

/// What all the paths of one graph together say about its modules.
#[derive(Default)]
pub struct PathNames<'a> {
    /// The full name of the module at each path, where the name of a weight has told it.
    full_names: HashMap<Vec<&'a str>, &'a str>,
    /// Every path, in the order in which they occur, with the weights of the nodes within it that have MACs.
    weights_within: IndexMap<Vec<&'a str>, HashSet<&'a str>>,
}

impl<'a> PathNames<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let mut paths = Self::default();
        for (node, path) in graph.nodes.iter().filter_map(|node| Some((node, path(node)?))) {
            if let Some(names) = holders(graph, node).find_map(|holder| Self::align(&path, holder)) {
                for (name, depth) in names.into_iter().zip(1..) {
                    paths.full_names.entry(path[..depth].to_vec()).or_insert(name);
                }
            }
            let weight =
                ops::family(node).and_then(|family| graph.weight(node, family.weight)).map(|weight| &*weight.name);
            for depth in 1..=path.len() {
                paths.weights_within.entry(path[..depth].to_vec()).or_default().extend(weight);
            }
        }
        paths
    }

    /// Returns the full name of the module at each part of `path`, if the path leads to the module `holder`.
    fn align(path: &[&str], holder: &'a str) -> Option<Vec<&'a str>> {
        let is_called =
            |name: &str, part: &str| name.strip_suffix(part).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let mut ancestors = lineage(holder);
        let mut names: Vec<&str> =
            path.iter().rev().map(|part| ancestors.find(|name| is_called(name, part))).collect::<Option<_>>()?;
        names.reverse();
        (names.last() == Some(&holder)).then_some(names)
    }

    /// Returns whether `path`, such as `relu_1`, may be a further call of the module at `earlier`, such as `relu`. A
    /// module that is really called `relu_1` gives itself away by coming first, or by having weights of its own.
    fn may_repeat(&self, path: &[&'a str], earlier: &[&'a str]) -> bool {
        let Some((earlier_place, _, earlier_weights)) = self.weights_within.get_full(earlier) else { return false };
        let Some((own_place, _, own_weights)) = self.weights_within.get_full(path) else { return false };
        !self.full_names.contains_key(path) && earlier_place < own_place && own_weights.is_subset(earlier_weights)
    }

    /// Returns the label of a node, or `None` if it is not named by a path.
    pub fn label(&self, node: &'a Node) -> Option<Label> {
        let mut path = path(node)?;
        let mut label = Label::default();
        let is_pytorchs = is_from_pytorch(node);
        // PyTorch names the second call of the module `relu` as `relu_1`.
        if let Some((first, call)) = path.last().and_then(|last| last.rsplit_once('_')).filter(|_| is_pytorchs) {
            let earlier = [&path[..path.len() - 1], &[first]].concat();
            if call.parse::<u32>().is_ok() && self.may_repeat(&path, &earlier) {
                path = earlier;
                label.call = call.to_owned();
            }
        }
        for depth in 1..=path.len() {
            // PyTorch repeats the name of a list in those of its items, as in `features/features.1`.
            let previous = path[..depth - 1].last().filter(|_| is_pytorchs);
            let in_list = previous.and_then(|list| path[depth - 1].strip_prefix(*list)?.strip_prefix('.'));
            let joined = || format!("{}.{}", label.layer(), in_list.unwrap_or(path[depth - 1]));
            let name = self.full_names.get(&path[..depth]).map_or_else(joined, |name| (*name).to_owned());
            label.modules.push(Module::named(layer_name(&name)));
        }
        Some(label)
    }
}
