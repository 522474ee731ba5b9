//! Finds which layer of a baseline each layer of a model is, through prefixes, renames, insertions and
//! moves. "Pairing layers" in docs/method.md has the rules.

mod alignment;
mod features;
mod leaves;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::iter::successors;

use itertools::Itertools;

use super::Inspection;
use features::{Features, agree};

/// Two containers are one only if they have this part of their paired leaves in common.
const LEAST_OVERLAP: f64 = 0.5;
/// What a shared class, label or own work adds to that, for choosing among containers that hold the same.
const FOR_A_LIKENESS: f64 = 0.25;

/// Layers that neither inspection met, as a model with state can have, go by their names.
#[derive(Clone, Debug, Default)]
pub struct Pairing {
    partners: HashMap<String, Option<String>>,
    /// The reverse, for the baseline's layers.
    successors: HashMap<String, Option<String>>,
    /// New containers that took the name of a layer which is now inside them, each with that layer's old name.
    wrappers: HashMap<String, String>,
}

impl Pairing {
    pub fn of(model: &Inspection, baseline: &Inspection) -> Self {
        let (model, baseline) = (&features::of(model), &features::of(baseline));
        let (partners, is_taken) = (vec![None; model.len()], vec![false; baseline.len()]);
        let mut matcher = Matcher { model, baseline, partners, is_taken };
        matcher.pair_kept_names();
        matcher.pair_leaves();
        matcher.pair_containers();
        matcher.pair_by_place();
        matcher.finish()
    }

    /// The baseline's layer that does what `layer` itself does.
    pub fn partner<'a>(&'a self, layer: &'a str) -> Option<&'a str> {
        look_up(layer, &self.partners, &self.successors)
    }

    /// The model's layer for one of the baseline's.
    pub fn successor<'a>(&'a self, layer: &'a str) -> Option<&'a str> {
        look_up(layer, &self.successors, &self.partners)
    }

    /// The baseline's layer that `layer`, with its children, is held to.
    pub fn counterpart<'a>(&'a self, layer: &'a str) -> Option<&'a str> {
        self.wrappers.get(layer).map(String::as_str).or_else(|| self.partner(layer))
    }
}

type Names = HashMap<String, Option<String>>;

fn look_up<'a>(layer: &'a str, own: &'a Names, other: &Names) -> Option<&'a str> {
    own.get(layer).map_or_else(|| other.get(layer).is_none_or(Option::is_none).then_some(layer), Option::as_deref)
}

struct Matcher<'a> {
    model: &'a [Features<'a>],
    baseline: &'a [Features<'a>],
    /// For each of the model's layers.
    partners: Vec<Option<usize>>,
    /// For each of the baseline's.
    is_taken: Vec<bool>,
}

fn ancestors<'a>(layers: &'a [Features], layer: usize) -> impl Iterator<Item = usize> + 'a {
    successors(layers[layer].parent, |layer| layers[*layer].parent)
}

/// Whether `container`, of `layers`, has a child that does the work of the other side's `leaf`, and does not do it itself.
/// In a format that keeps no classes, nothing else tells a wrapper from the layer whose name it took.
fn wraps(layers: &[Features], container: &Features, leaf: &Features) -> bool {
    let does_its_work = |layer: &Features| agree(layer.work, leaf.work);
    let has_it_inside = container.children.iter().any(|child| does_its_work(&layers[*child]));
    leaf.is_leaf() && leaf.class.is_none() && has_it_inside && !does_its_work(container)
}

impl Matcher<'_> {
    /// Does nothing unless both are free.
    fn join(&mut self, layer: usize, partner: usize) {
        if self.partners[layer].is_none() && !self.is_taken[partner] {
            (self.partners[layer], self.is_taken[partner]) = (Some(partner), true);
        }
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.partners.iter().enumerate().filter_map(|(layer, partner)| Some((layer, (*partner)?)))
    }

    /// A name stands for as long as its class does and nothing around it is renumbered, whatever the layer does now.
    fn pair_kept_names(&mut self) {
        let old: HashMap<&str, usize> = self.baseline.iter().enumerate().map(|(index, it)| (it.name, index)).collect();
        // The root may be a new wrapper, and the leaves of a list may have changed places.
        for (index, layer) in self.model.iter().enumerate().skip(1).filter(|(_, it)| !(it.is_leaf() && it.is_numbered))
        {
            let kept = old.get(layer.name).copied().filter(|old| layer.is_in_place_of(&self.baseline[*old]));
            let kept = kept.filter(|old| !wraps(self.model, layer, &self.baseline[*old]));
            let kept = kept.filter(|old| !wraps(self.baseline, &self.baseline[*old], layer));
            kept.into_iter().for_each(|old| self.join(index, old));
        }
    }

    /// By the Dice coefficient of their paired leaves, as in GumTree (Falleri and others, 2014).
    fn pair_containers(&mut self) {
        let (model, baseline) = (self.model, self.baseline);
        let (mut in_model, mut in_baseline) = (vec![0.0; model.len()], vec![0.0; baseline.len()]);
        let mut shared: HashMap<(usize, usize), f64> = HashMap::new();
        let parents = self.pairs().filter_map(|(layer, partner)| model[layer].parent.zip(baseline[partner].parent));
        for ((one, other), leaves) in parents.counts() {
            let ones = [one].into_iter().chain(ancestors(model, one)).collect_vec();
            let others = [other].into_iter().chain(ancestors(baseline, other)).collect_vec();
            ones.iter().for_each(|one| in_model[*one] += leaves as f64);
            others.iter().for_each(|other| in_baseline[*other] += leaves as f64);
            ones.into_iter()
                .cartesian_product(others)
                .for_each(|pair| *shared.entry(pair).or_default() += leaves as f64);
        }
        let candidate = |(pair @ (one, other), leaves): ((usize, usize), f64)| {
            let overlap = 2.0 * leaves / (in_model[one] + in_baseline[other]);
            let (one, other) = (&model[one], &baseline[other]);
            let likenesses = [agree(one.class, other.class), one.label == other.label, agree(one.kinds, other.kinds)];
            let likenesses = likenesses.into_iter().filter(|is_alike| *is_alike).count() as f64;
            (overlap >= LEAST_OVERLAP).then_some((overlap + FOR_A_LIKENESS * likenesses, pair))
        };
        let best_first =
            shared.into_iter().filter_map(candidate).sorted_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        best_first.for_each(|(_, (layer, partner))| self.join(layer, partner));
    }

    /// What is left has been replaced, or shows nothing of what it is. Parents come before their children.
    fn pair_by_place(&mut self) {
        let (model, baseline) = (self.model, self.baseline);
        let by_label = |layers: &[Features]| -> HashMap<_, _> {
            layers.iter().enumerate().map(|(index, it)| ((it.parent, it.label), index)).collect()
        };
        let (own_labels, old_labels) = (by_label(model), by_label(baseline));
        let old_names: HashMap<&str, usize> = baseline.iter().enumerate().map(|(index, it)| (it.name, index)).collect();
        for (index, layer) in model.iter().enumerate() {
            let parents = layer.parent.and_then(|parent| Some((parent, self.partners[parent]?)));
            let same_label = parents.and_then(|(_, old)| old_labels.get(&(Some(old), layer.label)).copied());
            let renamed = parents.filter(|_| same_label.is_none()).and_then(|(parent, old)| {
                let (siblings, old_siblings) = (&model[parent].children, &baseline[old].children);
                let other = *old_siblings.get(siblings.binary_search(&index).ok()?)?;
                let has_lost_its_name = !own_labels.contains_key(&(Some(parent), baseline[other].label));
                let is_alike = (layer.class, layer.kinds) == (baseline[other].class, baseline[other].kinds);
                (siblings.len() == old_siblings.len() && has_lost_its_name && is_alike).then_some(other)
            });
            let candidates = [same_label, old_names.get(layer.name).copied(), renamed];
            candidates.into_iter().flatten().for_each(|partner| self.join(index, partner));
        }
    }

    fn finish(self) -> Pairing {
        let (model, baseline) = (self.model, self.baseline);
        let unpaired = |layers: &[Features]| layers.iter().map(|layer| (layer.name.to_owned(), None)).collect();
        let mut pairing = Pairing { partners: unpaired(model), successors: unpaired(baseline), ..Pairing::default() };
        for (layer, partner) in self.pairs() {
            let (name, old_name) = (model[layer].name.to_owned(), baseline[partner].name.to_owned());
            let mut around = ancestors(model, layer).take_while(|it| self.partners[*it].is_none());
            if let Some(wrapper) = around.find(|it| model[*it].label == baseline[partner].label) {
                pairing.wrappers.insert(model[wrapper].name.to_owned(), old_name.clone());
            }
            pairing.partners.insert(name.clone(), Some(old_name.clone()));
            pairing.successors.insert(old_name, Some(name));
        }
        pairing
    }
}
