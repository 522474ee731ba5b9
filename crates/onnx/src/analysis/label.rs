//! A [`Label`] says which layer one node belongs to. A layer is named by its path in the PyTorch model, with dots
//! between the parts, as in `encoder.0.attention`. The empty name is the whole model. The files beside this one find
//! labels in different ways.

use itertools::Itertools;
use latency_budget_core::model::{is_within, lineage};

/// A module of the original model, which becomes a layer.
#[derive(Clone, Debug)]
pub struct Module {
    pub name: String,
    /// The module's Python class. It is empty if the file does not say.
    pub class: String,
}

impl Module {
    /// Returns a module whose class is not known.
    pub fn named(name: String) -> Self {
        Self { name, class: String::new() }
    }
}

/// The place of one node in the original model.
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// The modules whose calls the node lies within, outermost first.
    pub modules: Vec<Module>,
    /// The PyTorch operator that the node came from. It is empty if the file does not say.
    pub torch_op: String,
    /// A batch norm that the exporter folded into the node.
    pub folded: Option<Module>,
    /// A text that differs between two calls of the node's layer in a row, by which those are counted.
    pub call: String,
}

impl Label {
    /// Returns a label that says only which layer a node is in.
    pub fn of_layer(name: &str) -> Self {
        Self { modules: vec![Module::named(name.to_owned())], ..Self::default() }
    }

    /// Returns the name of the innermost layer.
    pub fn layer(&self) -> &str {
        self.modules.last().map_or("", |module| &module.name)
    }
}

/// Makes `text` fit to be a layer's name. That becomes part of a test case's name, so it has no `::`, no control
/// characters and no empty parts.
pub fn layer_name(text: &str) -> String {
    text.replace("::", "_").replace(char::is_control, "_").split('.').filter(|part| !part.is_empty()).join(".")
}

/// Returns the innermost layer that contains all of these, or `None` if there are none.
pub fn common_ancestor<'a>(layers: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    layers.reduce(|one, other| lineage(one).find(|ancestor| is_within(other, ancestor)).unwrap_or_default())
}
