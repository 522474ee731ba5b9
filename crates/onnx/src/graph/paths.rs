//! Layers from nodes that are named by a path, such as `/features/features.1/conv/Conv`.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use latency_budget_core::model::lineage;

use super::labels::{Label, holders, layer_name};
use super::{Graph, Node};
use crate::ops;

/// A tool that fuses nodes gives the new one a plain name, but keeps that of the last one's result.
/// What ONNX Runtime appends to a name is no path.
fn named_path(node: &Node) -> Option<&str> {
    let own =
        Some(&node.proto.name).filter(|name| name.contains('/') && (name.starts_with('/') || !name.contains("Fusion")));
    own.or_else(|| node.proto.outputs.first().filter(|name| name.starts_with('/'))).map(String::as_str)
}

pub fn is_from_pytorch(node: &Node) -> bool {
    named_path(node).is_some_and(|path| path.starts_with('/'))
}

/// Without the node's own part.
fn path(node: &Node) -> Option<Vec<&str>> {
    let mut parts: Vec<&str> = named_path(node)?.split('/').filter(|part| !part.is_empty()).collect();
    while parts.pop().is_some_and(|last| last.ends_with("Fusion")) {}
    Some(parts)
}

/// With `dynamo=False`, a path has the last part of the name of each module that was called, with that of its list.
#[derive(Default)]
pub struct Paths<'a> {
    /// Those whose whole names their weights have told.
    told: HashMap<Vec<&'a str>, &'a str>,
    /// Each, with the weights of the convolutions and products within it.
    all: IndexMap<Vec<&'a str>, HashSet<&'a str>>,
}

impl<'a> Paths<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let mut paths = Self::default();
        for (node, path) in graph.nodes.iter().filter_map(|node| Some((node, path(node)?))) {
            if let Some(names) = holders(graph, node).find_map(|holder| Self::align(&path, holder)) {
                names
                    .into_iter()
                    .zip(1..)
                    .for_each(|(name, depth)| _ = paths.told.entry(path[..depth].to_vec()).or_insert(name));
            }
            let weight = ops::family(node).and_then(|family| graph.weight(node, family.weight)).map(|it| &*it.name);
            (1..=path.len()).for_each(|depth| paths.all.entry(path[..depth].to_vec()).or_default().extend(weight));
        }
        paths
    }

    /// The whole name of each part of `path`, if it leads to `holder`.
    fn align(path: &[&str], holder: &'a str) -> Option<Vec<&'a str>> {
        let is_called =
            |name: &str, part: &str| name.strip_suffix(part).is_some_and(|it| it.is_empty() || it.ends_with('.'));
        let mut around = lineage(holder);
        let mut names: Vec<&str> =
            path.iter().rev().map(|part| around.find(|name| is_called(name, part))).collect::<Option<_>>()?;
        names.reverse();
        (names.last() == Some(&holder)).then_some(names)
    }

    /// A module that only has such a name comes first, or has weights of its own.
    fn may_repeat(&self, path: &[&'a str], earlier: &[&'a str]) -> bool {
        let both = self.all.get_full(earlier).zip(self.all.get_full(path)).filter(|_| !self.told.contains_key(path));
        both.is_some_and(|((first, _, theirs), (later, _, own))| first < later && own.is_subset(theirs))
    }

    pub fn label(&self, node: &'a Node) -> Option<Label> {
        let (mut path, mut label) = (path(node)?, Label::default());
        let is_pytorchs = is_from_pytorch(node);
        // Its second call of `relu` is `relu_1`.
        if let Some((first, call)) = path.last().and_then(|last| last.rsplit_once('_')).filter(|_| is_pytorchs) {
            let earlier = [&path[..path.len() - 1], &[first]].concat();
            if call.parse::<u32>().is_ok() && self.may_repeat(&path, &earlier) {
                (path, label.call) = (earlier, call.to_owned());
            }
        }
        for depth in 1..=path.len() {
            let previous = path[..depth - 1].last().filter(|_| is_pytorchs);
            let in_list = previous.and_then(|list| path[depth - 1].strip_prefix(*list)?.strip_prefix('.'));
            let joined = || format!("{}.{}", label.layer(), in_list.unwrap_or(path[depth - 1]));
            let name = self.told.get(&path[..depth]).map_or_else(joined, |name| (*name).to_owned());
            label.scopes.push((layer_name(&name), String::new()));
        }
        Some(label)
    }
}
