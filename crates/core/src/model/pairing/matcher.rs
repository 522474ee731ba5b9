//! The working state while the candidate's layers are paired with the baseline's, and three of the four steps that fill
//! it in. `leaves.rs` has the other step, and `layer_pairs.rs` runs them in order. A layer is known here by its index
//! in its side's `Features`, and a pair that has been made is never undone.

use std::collections::HashMap;

use itertools::Itertools;

use super::features::{Features, agree, ancestors};

/// Two containers are paired only if they have at least this part of their paired leaves in common.
const LEAST_OVERLAP: f64 = 0.5;
/// A shared class, label or list of operators adds this much to the overlap. That chooses among containers which hold
/// the same leaves.
const LIKENESS_BONUS: f64 = 0.25;

/// A layer of the candidate and a layer of the baseline, by their indices.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pair {
    pub candidate: usize,
    pub baseline: usize,
}

/// The layers of both sides, and the pairs that have been made so far.
pub struct Matcher<'a> {
    pub candidate: &'a [Features<'a>],
    pub baseline: &'a [Features<'a>],
    /// For each of the candidate's layers, the baseline's layer that it is paired with.
    pub partners: Vec<Option<usize>>,
    /// For each of the baseline's layers, whether it is paired.
    pub is_taken: Vec<bool>,
}

impl<'a> Matcher<'a> {
    pub fn new(candidate: &'a [Features], baseline: &'a [Features]) -> Self {
        Self { candidate, baseline, partners: vec![None; candidate.len()], is_taken: vec![false; baseline.len()] }
    }

    /// Pairs the candidate's `layer` with the baseline's `partner`, unless either is paired already.
    pub fn join(&mut self, layer: usize, partner: usize) {
        if self.partners[layer].is_none() && !self.is_taken[partner] {
            self.partners[layer] = Some(partner);
            self.is_taken[partner] = true;
        }
    }

    pub fn pairs(&self) -> impl Iterator<Item = Pair> {
        let partners = self.partners.iter().enumerate();
        partners.filter_map(|(candidate, partner)| Some(Pair { candidate, baseline: (*partner)? }))
    }

    /// Pairs the layers that have kept their name and class, where nothing around them was renumbered. What such a
    /// layer now computes does not matter.
    pub fn pair_kept_names(&mut self) {
        let baseline_names = index_by_name(self.baseline);
        // The root is left for later, since it may be a new wrapper. So are the leaves of a list, which may have
        // changed places.
        for (index, layer) in self.candidate.iter().enumerate().skip(1) {
            if layer.is_leaf() && layer.is_numbered {
                continue;
            }
            let Some(&partner) = baseline_names.get(layer.name) else { continue };
            let namesake = &self.baseline[partner];
            let one_wraps_the_other = wraps(self.candidate, layer, namesake) || wraps(self.baseline, namesake, layer);
            if layer.is_in_place_of(namesake) && !one_wraps_the_other {
                self.join(index, partner);
            }
        }
    }

    /// Pairs containers by the Dice coefficient of their paired leaves, as in GumTree (Falleri and others, 2014).
    pub fn pair_containers(&mut self) {
        let scores = self.container_overlaps().into_iter().filter(|(_, overlap)| *overlap >= LEAST_OVERLAP);
        let scores = scores.map(|(pair, overlap)| (pair, overlap + LIKENESS_BONUS * self.likenesses(pair) as f64));
        let best_first = scores
            .sorted_by(|(one, one_score), (other, other_score)| other_score.total_cmp(one_score).then(one.cmp(other)));
        for (pair, _) in best_first {
            self.join(pair.candidate, pair.baseline);
        }
    }

    /// Returns the Dice coefficient of every two containers that have any paired layers in common.
    fn container_overlaps(&self) -> Vec<(Pair, f64)> {
        let mut paired_in_candidate = vec![0.0; self.candidate.len()];
        let mut paired_in_baseline = vec![0.0; self.baseline.len()];
        let mut shared: HashMap<Pair, f64> = HashMap::new();
        let parents = self.pairs().filter_map(|pair| {
            Some(Pair {
                candidate: self.candidate[pair.candidate].parent?,
                baseline: self.baseline[pair.baseline].parent?,
            })
        });
        let with_ancestors = |layers, layer| [layer].into_iter().chain(ancestors(layers, layer)).collect_vec();
        for (parents, children) in parents.counts() {
            let children = children as f64;
            let in_candidate = with_ancestors(self.candidate, parents.candidate);
            let in_baseline = with_ancestors(self.baseline, parents.baseline);
            in_candidate.iter().for_each(|container| paired_in_candidate[*container] += children);
            in_baseline.iter().for_each(|container| paired_in_baseline[*container] += children);
            for (candidate, baseline) in in_candidate.into_iter().cartesian_product(in_baseline) {
                *shared.entry(Pair { candidate, baseline }).or_default() += children;
            }
        }
        let in_either = |pair: Pair| paired_in_candidate[pair.candidate] + paired_in_baseline[pair.baseline];
        shared.into_iter().map(|(pair, in_both)| (pair, 2.0 * in_both / in_either(pair))).collect()
    }

    /// Counts how many of the class, the label and the kinds of operator the two layers have in common.
    fn likenesses(&self, pair: Pair) -> usize {
        let one = &self.candidate[pair.candidate];
        let other = &self.baseline[pair.baseline];
        let likenesses = [agree(one.class, other.class), one.label == other.label, agree(one.kinds, other.kinds)];
        likenesses.into_iter().filter(|is_alike| *is_alike).count()
    }

    /// Pairs the remaining layers by where they stand. They have been replaced, or show nothing of what they are.
    /// Parents come before their children, so a child can follow the pair that its parent has just made.
    pub fn pair_by_place(&mut self) {
        let candidate = self.candidate;
        let baseline = self.baseline;
        let index_by_parent_and_label = |layers: &[Features]| -> HashMap<_, _> {
            layers.iter().enumerate().map(|(index, layer)| ((layer.parent, layer.label), index)).collect()
        };
        let candidate_labels = index_by_parent_and_label(candidate);
        let baseline_labels = index_by_parent_and_label(baseline);
        let baseline_names = index_by_name(baseline);
        for (index, layer) in candidate.iter().enumerate() {
            let parents =
                layer.parent.and_then(|parent| Some(Pair { candidate: parent, baseline: self.partners[parent]? }));
            let same_label =
                parents.and_then(|parents| baseline_labels.get(&(Some(parents.baseline), layer.label)).copied());
            let same_name = baseline_names.get(layer.name).copied();
            // A layer was renamed if the baseline has a similar one at the same position, whose label is now gone.
            let renamed = parents.filter(|_| same_label.is_none()).and_then(|parents| {
                let siblings = &candidate[parents.candidate].children;
                let old_siblings = &baseline[parents.baseline].children;
                let other = *old_siblings.get(siblings.binary_search(&index).ok()?)?;
                let has_lost_its_name =
                    !candidate_labels.contains_key(&(Some(parents.candidate), baseline[other].label));
                let is_alike = layer.class == baseline[other].class && layer.kinds == baseline[other].kinds;
                (siblings.len() == old_siblings.len() && has_lost_its_name && is_alike).then_some(other)
            });
            for partner in [same_label, same_name, renamed].into_iter().flatten() {
                self.join(index, partner);
            }
        }
    }
}

fn index_by_name<'a>(layers: &[Features<'a>]) -> HashMap<&'a str, usize> {
    layers.iter().enumerate().map(|(index, layer)| (layer.name, index)).collect()
}

/// Returns whether `container`, which is one of `layers`, has a child that does the work of the other side's `leaf`,
/// and does not do that work itself. In a format that keeps no classes, nothing else tells a wrapper from the layer
/// whose name it took.
fn wraps(layers: &[Features], container: &Features, leaf: &Features) -> bool {
    let does_its_work = |layer: &Features| agree(layer.work, leaf.work);
    let has_it_inside = container.children.iter().any(|child| does_its_work(&layers[*child]));
    leaf.is_leaf() && leaf.class.is_none() && has_it_inside && !does_its_work(container)
}
