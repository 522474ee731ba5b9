//! Reduces each layer of an inspection to the evidence by which it can be recognised on the other side of a comparison.
//! That evidence is the layer's name, class, operators, weights and position. Most of it is hashed, since the matcher
//! compares many pairs of layers.

use std::iter::successors;

use itertools::Itertools;

use crate::model::inspection::Inspection;
use crate::model::layers::parent_of;
use crate::util::hash::hash;

/// The features of one layer itself, without those of its children. A feature that is unknown or absent is `None`.
#[derive(Default)]
pub struct Features<'a> {
    pub name: &'a str,
    /// A hash of the last segment of the name.
    pub label: u64,
    /// Whether the last segment is only the layer's position in a list, which an insertion changes.
    pub is_numbered: bool,
    /// A hash of the numbered segments of the name, each with the classes in its list. It stays the same until
    /// something around the layer is renumbered.
    pub place: u64,
    /// A hash of the `work` of all the parent's children, which does not depend on their order.
    pub siblings_work: u64,
    pub class: Option<u64>,
    /// A hash of the kinds of the layer's operators, in order.
    pub kinds: Option<u64>,
    /// A hash of the layer's operators with their input shapes, but without their dtypes or layouts.
    pub work: Option<u64>,
    /// The number of elements in the layer's own parameters.
    pub parameters: u64,
    /// The sum of the fingerprints of the layer's parameters, unless another layer has the same sum.
    pub weights: Option<u64>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
}

/// Returns whether two features are known and equal.
pub fn agree(one: Option<u64>, other: Option<u64>) -> bool {
    one.is_some() && one == other
}

/// Returns the indices of the containers of `layer`, from its parent up to the root.
pub fn ancestors<'a>(layers: &'a [Features], layer: usize) -> impl Iterator<Item = usize> + 'a {
    successors(layers[layer].parent, |layer| layers[*layer].parent)
}

/// Returns the features of every layer, in the order of `Inspection::layers`.
pub fn of(inspection: &Inspection) -> Vec<Features<'_>> {
    let mut layers = tree_of(inspection);
    add_operators(&mut layers, inspection);
    add_weights(&mut layers, inspection);
    (0..layers.len()).for_each(|parent| place_children(&mut layers, parent));
    layers
}

/// Returns the layers with their names, classes, parents and children.
fn tree_of(inspection: &Inspection) -> Vec<Features<'_>> {
    let mut layers: Vec<Features> = Vec::new();
    for (index, name) in inspection.layers.keys().enumerate() {
        let label = name.rsplit('.').next().unwrap_or_default();
        let class = inspection.type_of(name);
        let parent = parent_of(name).and_then(|parent| inspection.layers.get_index_of(parent));
        if let Some(parent) = parent {
            layers[parent].children.push(index);
        }
        layers.push(Features {
            name,
            label: hash(label),
            is_numbered: label.parse::<usize>().is_ok(),
            class: (!class.is_empty()).then(|| hash(class)),
            parent,
            ..Features::default()
        });
    }
    layers
}

fn add_operators(layers: &mut [Features], inspection: &Inspection) {
    let operators = inspection.operators.iter();
    let hashes = operators.map(|operator| (hash(&operator.kind), hash(operator.input_shapes()))).collect_vec();
    for call in inspection.calls.iter().filter(|call| call.depth == 0) {
        let layer = &mut layers[call.layer];
        let (kind, shapes) = hashes[call.operator];
        layer.kinds = Some(hash((layer.kinds, kind)));
        layer.work = Some(hash((layer.work, kind, shapes)));
    }
}

fn add_weights(layers: &mut [Features], inspection: &Inspection) {
    for parameter in &inspection.structure.parameters {
        if let Some(layer) = inspection.layers.get_index_of(&parameter.owner).map(|index| &mut layers[index]) {
            layer.parameters += parameter.elements;
            // The fingerprints are summed, since formats list a layer's parameters in different orders.
            layer.weights = parameter.fingerprint.into_iter().chain(layer.weights).reduce(u64::wrapping_add);
        }
    }
    // Weights that several layers have, because they are tied or made by one formula, identify none of those layers.
    let holders = layers.iter().map(|layer| layer.weights).counts();
    layers.iter_mut().for_each(|layer| layer.weights = layer.weights.filter(|_| holders[&layer.weights] == 1));
}

/// Sets the `place` and the `siblings_work` of each child of `parent`, whose own `place` must be set already.
fn place_children(layers: &mut [Features], parent: usize) {
    let children = layers[parent].children.clone();
    let work = children.iter().map(|child| hash(layers[*child].work)).fold(layers[parent].place, u64::wrapping_add);
    let lists = children.into_iter().into_group_map_by(|child| layers[*child].name.trim_end_matches(char::is_numeric));
    for (stem, list) in lists {
        let classes = hash(list.iter().map(|child| layers[*child].class).collect_vec());
        for child in list {
            let around = layers[parent].place;
            let layer = &mut layers[child];
            layer.place = if layer.name == stem { around } else { hash((around, layer.label, classes)) };
            layer.siblings_work = work;
        }
    }
}

impl Features<'_> {
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty() && self.parent.is_some()
    }

    /// Returns whether the two names are the same, apart from a prefix on one of them.
    pub fn is_named_like(&self, other: &Self) -> bool {
        let extends = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|prefix| prefix.ends_with('.'));
        self.label == other.label
            && (self.name == other.name || extends(self.name, other.name) || extends(other.name, self.name))
    }

    /// Returns whether the two layers have the same label, class and position among numbered blocks.
    pub fn is_in_place_of(&self, other: &Self) -> bool {
        self.label == other.label && self.place == other.place && self.class == other.class
    }

    /// Returns whether the two layers do the same work. Layers that call no operators must have the same class.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.work == other.work && (self.work.is_some() || agree(self.class, other.class))
    }
}
