//! What a layer is, in hashes that are quick to compare.

use crate::hash::hash;
use crate::model::{Inspection, parent_of};

/// A layer's own, without its children's. What is unknown or absent is `None`, and equals nothing.
#[derive(Default)]
pub struct Features<'a> {
    pub name: &'a str,
    /// The last part of the name.
    pub label: u64,
    /// Whether that is only its place in a list, which an insertion changes.
    pub is_numbered: bool,
    pub class: Option<u64>,
    /// Of its operators, in order.
    pub kinds: Option<u64>,
    /// Its operators with their shapes, but not their types or layouts.
    pub work: Option<u64>,
    pub parameters: u64,
    pub weights: Option<u64>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
}

pub fn agree(one: Option<u64>, other: Option<u64>) -> bool {
    one.is_some() && one == other
}

/// In the order of `Inspection::layers`.
pub fn of(inspection: &Inspection) -> Vec<Features<'_>> {
    let mut layers: Vec<Features> = Vec::new();
    for name in inspection.layers.keys() {
        let (label, class) = (name.rsplit('.').next().unwrap_or_default(), inspection.type_of(name));
        let (index, parent) = (layers.len(), parent_of(name).and_then(|parent| inspection.layers.get_index_of(parent)));
        parent.into_iter().for_each(|parent| layers[parent].children.push(index));
        layers.push(Features {
            name,
            label: hash(label),
            is_numbered: label.parse::<usize>().is_ok(),
            class: (!class.is_empty()).then(|| hash(class)),
            parent,
            ..Features::default()
        });
    }
    let operators: Vec<_> = inspection.operators.iter().map(|it| (hash(&it.kind), hash(it.input_shapes()))).collect();
    for call in inspection.calls.iter().filter(|call| call.depth == 0) {
        let (layer, (kind, shapes)) = (&mut layers[call.layer], operators[call.operator]);
        (layer.kinds, layer.work) = (Some(hash((layer.kinds, kind))), Some(hash((layer.work, kind, shapes))));
    }
    for parameter in &inspection.structure.parameters {
        if let Some(layer) = inspection.layers.get_index_of(&parameter.owner).map(|index| &mut layers[index]) {
            layer.parameters += parameter.elements;
            // A sum, since formats list a layer's parameters in different orders.
            layer.weights = parameter.fingerprint.into_iter().chain(layer.weights).reduce(u64::wrapping_add);
        }
    }
    layers
}

impl Features<'_> {
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty() && self.parent.is_some()
    }

    /// Whether the names are the same, but for a prefix on one.
    pub fn is_named_like(&self, other: &Self) -> bool {
        let extends = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|it| it.ends_with('.'));
        self.label == other.label
            && (self.name == other.name || extends(self.name, other.name) || extends(other.name, self.name))
    }

    /// Whether both do the same work, which may be none.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.work == other.work && (self.work.is_some() || agree(self.class, other.class))
    }
}
