//! What a layer is, in hashes that are quick to compare.

use itertools::Itertools;

use crate::model::{Inspection, parent_of};
use crate::util::hash::hash;

/// A layer's own, without its children's. What is unknown or absent is `None`, and equals nothing.
#[derive(Default)]
pub struct Features<'a> {
    pub name: &'a str,
    /// The last part of the name.
    pub label: u64,
    /// Whether that is only its place in a list, which an insertion changes.
    pub is_numbered: bool,
    /// The numbered parts of its name, each with the classes in its list. It stays until something is renumbered.
    pub place: u64,
    /// The work of all its parent's children, in any order.
    pub siblings_work: u64,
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
    (0..layers.len()).for_each(|parent| place_children(&mut layers, parent));
    // Weights that several layers have, tied or made by one formula, single out none of them.
    let holders = layers.iter().map(|layer| layer.weights).counts();
    layers.iter_mut().for_each(|layer| layer.weights = layer.weights.filter(|_| holders[&layer.weights] == 1));
    layers
}

fn place_children(layers: &mut [Features], parent: usize) {
    let children = layers[parent].children.clone();
    let work = children.iter().map(|child| hash(layers[*child].work)).fold(layers[parent].place, u64::wrapping_add);
    let lists = children.into_iter().into_group_map_by(|child| layers[*child].name.trim_end_matches(char::is_numeric));
    for (stem, list) in lists {
        let classes = hash(list.iter().map(|child| layers[*child].class).collect_vec());
        for child in list {
            let (around, layer) = (layers[parent].place, &mut layers[child]);
            layer.place = if layer.name == stem { around } else { hash((around, layer.label, classes)) };
            layer.siblings_work = work;
        }
    }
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

    pub fn is_in_place_of(&self, other: &Self) -> bool {
        self.label == other.label && self.place == other.place && self.class == other.class
    }

    /// Whether both do the same work, which may be none.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.work == other.work && (self.work.is_some() || agree(self.class, other.class))
    }
}
