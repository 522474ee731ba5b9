//! What a node itself says of the layer that it belongs to. Each exporter has its own way.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::{Graph, Node};
use crate::backend::onnx::ops;
use crate::backend::onnx::proto::look_up;
use crate::model::lineage;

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
fn layer_name(text: &str) -> String {
    text.replace("::", "_").replace(char::is_control, "_").split('.').filter(|part| !part.is_empty()).join(".")
}

/// The module in a name like `layer1.conv.weight`, to which tools only ever append.
fn holder_in(name: &str) -> Option<&str> {
    let (holder, last) = name.rsplit_once('.').filter(|_| !name.contains(['/', ':']))?;
    last.starts_with(char::is_alphabetic).then_some(holder)
}

/// The modules that the names of a node's weights speak of.
fn holders<'a>(graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = &'a str> {
    node.reads().flat_map(|tensor| graph.ancestry(tensor)).filter_map(|tensor| holder_in(&tensor.name))
}

pub fn by_name_of_constant(graph: &Graph, node: &Node) -> Option<String> {
    holders(graph, node).next().map(layer_name)
}

/// For a convolution or a product.
pub fn by_weight(graph: &Graph, node: &Node) -> Option<String> {
    ops::family(node).and_then(|_| by_name_of_constant(graph, node))
}

/// The items of a Python list of strings.
fn items(list: &str) -> Vec<&str> {
    let inner = list.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or_default();
    inner.split(", ").map(|item| item.trim_matches(['\'', '"'])).collect()
}

/// `torch.onnx.export` lists the modules around a node, and last the node itself.
fn by_metadata(graph: &Graph, node: &Node) -> Option<Label> {
    let list = |key| look_up(&node.proto.metadata, key).map(items);
    let (names, classes) =
        (list("pkg.torch.onnx.name_scopes")?, list("pkg.torch.onnx.class_hierarchy").unwrap_or_default());
    let class = |index: usize| classes.get(index).and_then(|class| class.rsplit('.').next()).unwrap_or_default();
    let modules = names[..names.len() - 1].iter().enumerate();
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

/// The parts of a name like `/features/features.1/conv/Conv`, without the node's own.
fn path(node: &Node) -> Option<Vec<&str>> {
    Some(node.proto.name.rsplit_once('/')?.0.split('/').filter(|part| !part.is_empty()).collect())
}

/// With `dynamo=False`, a path has the last part of the name of each module that was called, with that of its list.
#[derive(Default)]
struct Paths<'a> {
    /// Those whose whole names their weights have told.
    told: HashMap<Vec<&'a str>, &'a str>,
    /// Each, with the weights of the convolutions and products within it.
    all: IndexMap<Vec<&'a str>, HashSet<&'a str>>,
}

impl<'a> Paths<'a> {
    fn of(graph: &'a Graph) -> Self {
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

    fn label(&self, node: &'a Node) -> Option<Label> {
        let (mut path, mut label) = (path(node)?, Label::default());
        let is_pytorchs = node.proto.name.starts_with('/');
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

/// For each node, or `None` where it does not say. In a file with neither metadata nor paths, each named node is a layer.
pub fn labels(graph: &Graph) -> Vec<Option<Label>> {
    let paths = Paths::of(graph);
    let labels = graph.nodes.iter().map(|node| by_metadata(graph, node).or_else(|| paths.label(node))).collect_vec();
    if labels.iter().any(Option::is_some) {
        return labels;
    }
    let by_name =
        |node: &Node| by_weight(graph, node).or_else(|| Some(layer_name(&node.proto.name)).filter(|it| !it.is_empty()));
    graph.nodes.iter().map(|node| by_name(node).map(|name| Label::of_layer(&name))).collect()
}
