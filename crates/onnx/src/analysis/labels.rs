//! Reads what each node itself says about the layer that it belongs to. Exporters have three ways of saying it.
//! PyTorch's current exporter lists the modules in the node's metadata. Its older one, and TensorFlow's, name the node
//! by a path. In any other file, each node's own name is taken for a layer.

use itertools::Itertools;
use latency_budget_core::formats::onnx::proto::look_up;
use latency_budget_core::model::lineage;

use super::label::{Label, Module, layer_name};
use super::path_names::{self, PathNames};
use super::weight_names::layer_of_weight;
use crate::graph::{Graph, Node, items_of_python_list};

/// What the exporter gives as the module of a node that it added itself, such as a query of a dynamic size.
const NO_MODULE: &str = "_empty_nn_module_stack_from_metadata_hook";

/// Reads the metadata of `torch.onnx.export`. That has two parallel lists, of names and of classes, with an item for
/// each module around the node and a last one for the node itself.
fn by_metadata(graph: &Graph, node: &Node) -> Option<Label> {
    let list = |key| look_up(&node.proto.metadata, key).map(items_of_python_list);
    let names = list("pkg.torch.onnx.name_scopes")?;
    let classes = list("pkg.torch.onnx.class_hierarchy").unwrap_or_default();
    let class = |index: usize| classes.get(index).and_then(|class| class.rsplit('.').next()).unwrap_or_default();
    let modules = names[..names.len() - 1].iter().enumerate().filter(|(_, name)| **name != NO_MODULE);
    let mut label = Label {
        modules: modules
            .map(|(index, name)| Module { name: layer_name(name), class: class(index).to_owned() })
            .collect(),
        // The node's own class is an operator, such as `aten.conv2d.default`.
        torch_op: classes.last().and_then(|op| op.split('.').nth(1)).unwrap_or_default().to_owned(),
        ..Label::default()
    };

    // A convolution into which a batch norm was folded has the batch norm's metadata. Only its weight says otherwise.
    if let Some(holder) = layer_of_weight(graph, node).filter(|_| label.torch_op.contains("batch_norm")) {
        label.folded = label.modules.pop();
        label.modules.retain(|module| lineage(&holder).any(|ancestor| ancestor == module.name));
        label.modules.push(Module::named(holder));
    }
    Some(label)
}

/// Returns the label of each node, or `None` for a node that does not say.
pub fn own_labels(graph: &Graph) -> Vec<Option<Label>> {
    let paths = PathNames::of(graph);
    let labels = graph.nodes.iter().map(|node| by_metadata(graph, node).or_else(|| paths.label(node))).collect_vec();
    let is_from_pytorch = |node: &Node| path_names::is_from_pytorch(node) || by_metadata(graph, node).is_some();
    let named_nodes = graph.nodes.iter().filter(|node| !node.proto.name.is_empty()).count();
    let most_names_are_paths = 2 * labels.iter().flatten().count() > named_nodes;
    if graph.nodes.iter().any(is_from_pytorch) || most_names_are_paths {
        return labels;
    }

    // The file has no hierarchy to speak of, so each node without a label becomes a layer of its own.
    let by_name = |node: &Node| Some(Label::of_layer(&layer_of_weight(graph, node).or_else(|| own_name(node))?));
    labels.into_iter().zip(&graph.nodes).map(|(label, node)| label.or_else(|| by_name(node))).collect()
}

/// Returns the node's name up to its first `/`, made fit for a layer, unless that is empty.
pub fn own_name(node: &Node) -> Option<String> {
    Some(layer_name(node.proto.name.split('/').next().unwrap_or_default())).filter(|name| !name.is_empty())
}
